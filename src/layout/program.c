#include "layout/program.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/system.h"
#include "base/text.h"
#include "layout/processor_x86_64.h"

enum { MAX_SCRIPT_DEPTH = 4, MAX_SEGMENTS = 64, MAX_DYNAMIC_ENTRIES = 1024, SCRIPT_LINE_BYTES = 256 };

const char *const obstacle_names[] = {
    "none", "static", "privileged", "sanitizer", "architecture", "own-malloc", "private-allocator", "agent-not-loaded",
    NULL};

void obstacle_explain(Writer *writer, Obstacle obstacle, const char *program)
{
    static const char *const reasons[] = {
        [OBSTACLE_NONE] = "the reason is unknown",
        [OBSTACLE_STATIC] = "it is statically linked, so nothing can be loaded into it; link it dynamically",
        [OBSTACLE_PRIVILEGED] = "it is setuid or setgid, or has file capabilities, so the loader ignores the agent; "
                                "run it as its owner, or run a plain copy",
        [OBSTACLE_SANITIZER] =
            "it is built with a sanitizer such as ASan, which owns the heap; use a build without one",
        [OBSTACLE_ARCHITECTURE] = "it is not an x86-64 glibc program",
        [OBSTACLE_OWN_MALLOC] = "it has its own malloc, from an allocator that is linked in statically or preloaded "
                                "first; link it to a shared allocator, or to none",
        [OBSTACLE_PRIVATE_ALLOCATOR] = "it has an allocator linked in statically, whose blocks go unchecked; "
                                       "build it to use malloc",
        [OBSTACLE_AGENT_NOT_LOADED] = "the agent was not loaded into it",
    };
    writer_text(writer, "cannot check ");
    escape_terminal(writer, program);
    writer_format(writer, ": %s", reasons[obstacle]);
}

static bool read_at(int fd, uint64_t offset, void *out, size_t size)
{
    return SYSTEM_CALL(SYS_pread64, fd, out, size, offset) == (long)size;
}

static bool read_segment(int fd, const Elf64_Ehdr *header, unsigned index, Elf64_Phdr *segment)
{
    return index < header->e_phnum && index < MAX_SEGMENTS &&
           read_at(fd, header->e_phoff + index * sizeof *segment, segment, sizeof *segment);
}

static void read_text(int fd, uint64_t offset, char *text, size_t capacity)
{
    long length = SYSTEM_CALL(SYS_pread64, fd, text, capacity - 1, offset);
    text[length < 0 ? 0 : length] = '\0';
}

static uint64_t file_offset(int fd, const Elf64_Ehdr *header, Address address)
{
    Elf64_Phdr segment = {0};
    for (unsigned i = 0; read_segment(fd, header, i, &segment); i++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return address - segment.p_vaddr + segment.p_offset;
    return UINT64_MAX;
}

/* The value of the first dynamic entry with this tag, or 0. */
static uint64_t dynamic_value(int fd, const Elf64_Phdr *dynamic, int64_t tag)
{
    Elf64_Dyn entries[32] = {0};
    for (size_t first = 0; first < MAX_DYNAMIC_ENTRIES; first += COUNT_OF(entries)) {
        long size = SYSTEM_CALL(SYS_pread64, fd, entries, sizeof entries, dynamic->p_offset + first * sizeof *entries);
        for (size_t i = 0; i < COUNT_OF(entries); i++) {
            if ((long)((i + 1) * sizeof *entries) > size || entries[i].d_tag == DT_NULL)
                return 0;
            if (entries[i].d_tag == tag)
                return entries[i].d_un.d_val;
        }
    }
    return 0;
}

/* A shared sanitizer runtime must be the first library. One that is linked in shows later, as a malloc of its own. */
static bool needs_sanitizer(int fd, const Elf64_Ehdr *header, const Elf64_Phdr *dynamic)
{
    static const char *const runtimes[] = {"libasan.",   "libtsan.",         "liblsan.",
                                           "libhwasan.", "libclang_rt.asan", "libclang_rt.tsan"};
    char name[32] = "";
    uint64_t first_library = dynamic_value(fd, dynamic, DT_NEEDED);
    read_text(fd, file_offset(fd, header, dynamic_value(fd, dynamic, DT_STRTAB) + first_library), name, sizeof name);
    return text_starts_with_any(name, runtimes, COUNT_OF(runtimes));
}

static Obstacle elf_obstacle(int fd, const Elf64_Ehdr *header)
{
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != OWN_MACHINE)
        return OBSTACLE_ARCHITECTURE;
    Elf64_Phdr segment = {0}, dynamic = {0};
    char loader[128] = "";
    for (unsigned i = 0; dynamic.p_type != PT_DYNAMIC && read_segment(fd, header, i, &segment); i++) {
        if (segment.p_type == PT_INTERP)
            read_text(fd, segment.p_offset, loader, sizeof loader);
        else if (segment.p_type == PT_DYNAMIC)
            dynamic = segment;
    }
    if (!loader[0]) {
        bool is_loader = dynamic.p_type == PT_DYNAMIC && dynamic_value(fd, &dynamic, DT_SONAME);
        return is_loader || segment.p_type == PT_NULL ? OBSTACLE_NONE : OBSTACLE_STATIC;
    }
    if (text_after(path_basename(loader), "ld-musl"))
        return OBSTACLE_ARCHITECTURE;
    return needs_sanitizer(fd, header, &dynamic) ? OBSTACLE_SANITIZER : OBSTACLE_NONE;
}

/* Whether the kernel would run the file in secure-execution mode. */
static bool gains_privileges(const char *path, const struct stat *status)
{
    long uid = SYSTEM_CALL(SYS_getuid), gid = SYSTEM_CALL(SYS_getgid);
    bool marked = ((status->st_mode & S_ISUID) && status->st_uid != uid) ||
                  ((status->st_mode & S_ISGID) && (status->st_mode & S_IXGRP) && status->st_gid != gid) ||
                  (uid != 0 && SYSTEM_CALL(SYS_getxattr, path, "security.capability", NULL, 0) > 0);
    struct statfs mount = {0};
    if (marked && SYSTEM_CALL(SYS_prctl, PR_GET_NO_NEW_PRIVS) != 1 &&
        !(SYSTEM_CALL(SYS_statfs, path, &mount) == 0 && (mount.f_flags & ST_NOSUID)))
        return true;
    return uid != SYSTEM_CALL(SYS_geteuid) || gid != SYSTEM_CALL(SYS_getegid);
}

static bool is_executable_file(const char *path, struct stat *status)
{
    return SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, path, status, 0) == 0 && S_ISREG(status->st_mode) &&
           SYSTEM_CALL(SYS_faccessat, AT_FDCWD, path, X_OK) == 0;
}

/* Cuts the interpreter's path out of a "#!" line. */
static const char *script_interpreter(char *line)
{
    char *start = line + 2;
    while (*start == ' ' || *start == '\t')
        start++;
    char *end = start;
    while (*end && *end != ' ' && *end != '\t' && *end != '\n')
        end++;
    *end = '\0';
    return start;
}

Obstacle program_obstacle(const char *path)
{
    union {
        Elf64_Ehdr header;
        char line[SCRIPT_LINE_BYTES];
    } starts[2] = {0}; /* in turn, as `path` points into the one before */

    for (unsigned depth = 0; depth < MAX_SCRIPT_DEPTH; depth++) {
        struct stat status = {0};
        if (!is_executable_file(path, &status))
            break;
        CLEANUP(system_close) int fd = system_open(path, O_RDONLY, 0);
        char *line = starts[depth % 2].line;
        read_text(fd, 0, line, SCRIPT_LINE_BYTES);
        if (text_after(line, "#!")) {
            path = script_interpreter(line);
            continue;
        }
        if (gains_privileges(path, &status))
            return OBSTACLE_PRIVILEGED;
        return text_after(line, ELFMAG) ? elf_obstacle(fd, &starts[depth % 2].header) : OBSTACLE_NONE;
    }
    return OBSTACLE_NONE;
}

bool program_find(const char *name, const char *search_path, char *path, size_t capacity)
{
    const char *rest = path_basename(name) != name ? "" : search_path ? search_path : "/bin:/usr/bin";
    for (;; rest++) {
        Writer writer = writer_over(path, capacity);
        while (*rest && *rest != ':')
            writer_char(&writer, *rest++);
        writer_format(&writer, "%s%s", writer.length ? "/" : "", name);
        struct stat status = {0};
        if (!writer.overflowed && is_executable_file(path, &status))
            return true;
        if (!*rest)
            return false;
    }
}
