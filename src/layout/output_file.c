#include "layout/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"

int folder_create(const char *path)
{
    long result = SYSTEM_CALL(SYS_mkdirat, AT_FDCWD, path, 0777);
    char parent[PATH_MAX];
    Writer writer = WRITER_OVER(parent);
    for (const char *at = path; result == -ENOENT && *at; writer_char(&writer, *at++))
        if (*at == '/')
            SYSTEM_CALL(SYS_mkdirat, AT_FDCWD, parent, 0777);
    result = result == -ENOENT ? SYSTEM_CALL(SYS_mkdirat, AT_FDCWD, path, 0777) : result;
    return result == -EEXIST ? 0 : (int)result;
}

/* In a user namespace the system's own links seem to be a stranger's, so they are known by their place. */
static bool is_trusted_link(const char *path)
{
    struct stat status = {0};
    return text_after(path, "/dev/std") || text_after(path, "/dev/fd/") || text_after(path, "/proc/") ||
           (SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            (status.st_uid == 0 || status.st_uid == (uid_t)SYSTEM_CALL(SYS_geteuid)));
}

int output_open(const char *path, int flags, unsigned mode)
{
    flags |= O_WRONLY | O_CREAT | O_NOCTTY;
    int fd = system_open(path, flags | O_NOFOLLOW, mode);
    return fd != -ELOOP ? fd : is_trusted_link(path) ? system_open(path, flags, mode) : -ERROR_PLANTED_LINK;
}

static void try_create(OutputFile *file, const char *directory, const char *name, bool replace)
{
    Writer path = WRITER_OVER(file->path), partial = WRITER_OVER(file->partial);
    writer_format(&path, "%s%s%s", directory ? directory : "", directory ? "/" : "", name);
    writer_format(&partial, "%s.part", file->path);
    if (directory)
        SYSTEM_CALL(SYS_mkdirat, AT_FDCWD, directory, 0777);
    if (replace)
        SYSTEM_CALL(SYS_unlinkat, AT_FDCWD, file->partial, 0);
    file->fd = partial.overflowed ? -ENAMETOOLONG : system_open(file->partial, O_WRONLY | O_CREAT | O_EXCL, 0600);
    /* Asked only now that the part is ours, as another writer may just have published its own. */
    if (file->fd >= 0 && !replace && SYSTEM_CALL(SYS_faccessat, AT_FDCWD, file->path, F_OK) == 0) {
        output_file_discard(file);
        file->fd = -EEXIST;
    }
}

void output_file_create(OutputFile *file, const char *directory, const char *name)
{
    try_create(file, directory, name, true);
}

/* The host may come from the watched process, so it is kept from steering the path. */
static void write_host(Writer *name, const char *host)
{
    for (size_t i = 0; i < 64 && host[i]; i++) {
        char c = host[i];
        bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' || c == '-';
        writer_char(name, (char)(plain ? c : '_'));
    }
}

void output_file_create_numbered(OutputFile *file, const char *directory, const char *host, int pid, const char *suffix)
{
    static _Atomic uint64_t last; /* the process and its serial number, so that many files take no long search */
    uint64_t before = last;
    uint32_t serial = before >> 32 == (uint32_t)pid ? (uint32_t)before : 0;
    do {
        char buffer[128];
        Writer name = WRITER_OVER(buffer);
        writer_text(&name, "inquest-");
        write_host(&name, host);
        writer_format(&name, "-%d-%u%s", pid, ++serial, suffix);
        try_create(file, directory, buffer, false);
    } while (file->fd == -EEXIST);
    last = (uint64_t)pid << 32 | serial;
}

int output_file_publish(OutputFile *file)
{
    int closed = (int)SYSTEM_CALL(SYS_close, file->fd);
    int renamed = (int)SYSTEM_CALL(SYS_renameat, AT_FDCWD, file->partial, AT_FDCWD, file->path);
    return closed ? closed : renamed;
}

void output_file_discard(OutputFile *file)
{
    system_close(&file->fd);
    SYSTEM_CALL(SYS_unlinkat, AT_FDCWD, file->partial, 0);
}
