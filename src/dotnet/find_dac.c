#include "dotnet/find_dac.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "symbols/ecma/catalog.h"
#include "symbols/elf/file.h"
#include "symbols/folders.h"
#include "symbols/symbol_server.h"

#define STAMP "@(#)Version "

enum { MAX_STAMP = 128, MAX_DATA_BYTES = 16 * MIB, MAX_DAC_BYTES = 512 * MIB };

static const char *named;

void dac_set_path(const char *path)
{
    named = path;
}

static char *stamp_in(const void *bytes, size_t size)
{
    const char *start = bytes ? memmem(bytes, size, STAMP, strlen(STAMP)) : NULL;
    size_t room = start ? (size_t)((const char *)bytes + size - start) - strlen(STAMP) : 0;
    return start ? copy_text_prefix(start + strlen(STAMP), strnlen(start + strlen(STAMP), min_u64(room, MAX_STAMP)))
                 : NULL;
}

char *runtime_version(Runtime *runtime, const RecordModule *module)
{
    char *stamp = NULL;
    VECTOR_EACH (mapping, runtime->mappings) {
        size_t size = mapping->range.end - mapping->range.start;
        if (stamp || !mapping->writable || !range_holds(module->range, mapping->range.start) || size > MAX_DATA_BYTES)
            continue;
        AUTO_FREE void *bytes = allocate(size, 1);
        stamp = stamp_in(bytes, runtime_read(runtime, mapping->range.start, bytes, size));
    }
    Image *image = symbolizer_image(runtime->symbolizer, module, target_view(runtime->target));
    const Elf64_Phdr *segments; /* createdump keeps only the pages that the DAC has read */
    for (size_t i = 0, count = stamp ? 0 : image_segments(image, &segments); i < count && !stamp; i++)
        stamp = stamp_in(image_contents(image, segments[i].p_vaddr, segments[i].p_filesz), segments[i].p_filesz);
    return stamp;
}

typedef struct {
    const char *version;
    int fd;
    char *mismatch; /* the first */
} Search;

/* What is checked is what is loaded, even if the target swaps the file meanwhile. */
static void try_file(Search *search, const char *path)
{
    struct stat status;
    CLEANUP(system_close)
    int fd = search->fd >= 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_DAC_BYTES
                 ? -1
                 : system_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    if (fd < 0)
        return;
    AUTO_FREE void *bytes = allocate((size_t)status.st_size, 1);
    ssize_t size = read(fd, bytes, (size_t)status.st_size);
    AUTO_FREE char *stamp = size > 0 ? stamp_in(bytes, (size_t)size) : NULL;
    if (!stamp || !text_equal(stamp, search->version)) {
        search->mismatch = search->mismatch ? search->mismatch
                                            : format_text("; %s is of %s", path, stamp ? stamp : "no known version");
        return;
    }
    search->fd = memfd_create(DAC_FILE_NAME, MFD_CLOEXEC);
    if (search->fd >= 0 && system_write_all(search->fd, bytes, (size_t)size) == 0)
        lseek(search->fd, 0, SEEK_SET);
}

static void try_beside(Search *search, const char *root, const char *neighbour)
{
    AUTO_FREE char *path =
        format_text("%s%.*s" DAC_FILE_NAME, root, (int)(path_basename(neighbour) - neighbour), neighbour);
    try_file(search, path);
}

static void try_under(Search *search, const OptionList *folders)
{
    CLEANUP(text_list_deinit) TextList files = {0};
    if (search->fd < 0)
        folders_list_files(folders, &files);
    VECTOR_EACH (file, &files)
        if (text_equal(path_basename(*file), DAC_FILE_NAME))
            try_file(search, *file);
}

static void try_installations(Search *search)
{
    CLEANUP(catalog_deinit) Catalog catalog = {0};
    const CatalogFiles *files = search->fd < 0 ? catalog_system(&catalog) : &(CatalogFiles){0};
    VECTOR_EACH (file, files)
        if (text_equal(path_basename(file->path), "System.Private.CoreLib.dll"))
            try_beside(search, "", file->path);
}

/* A server files it under the build ID of its runtime. */
static void try_server(Search *search, const RecordModule *module)
{
    AUTO_FREE char *key = format_text("elf-buildid-coreclr-%s", build_id_hex(module_build_id(module)).text),
                   *failure = NULL;
    AUTO_FREE char *path =
        search->fd < 0 && module->build_id_size ? symbol_server_fetch(DAC_FILE_NAME, key, &failure) : NULL;
    if (!path && !failure)
        return;
    free(search->mismatch);
    search->mismatch = failure ? format_text("; %s", failure) : NULL;
    if (path)
        try_file(search, path);
}

/* A core could name any file, so the path in it is not followed. */
Error *find_dac(Runtime *runtime, const RecordModule *module, int *fd)
{
    Search search = {runtime->version, -1, NULL};
    AUTO_FREE char *root = format_text("/proc/%d/root", target_view(runtime->target));
    if (named) {
        try_file(&search, named);
        try_under(&search, &(OptionList){{named}, 1});
    } else {
        if (target_is_live(runtime->target))
            try_beside(&search, root, module->path);
        try_under(&search, symbolizer_folders(runtime->symbolizer));
        try_installations(&search);
        try_server(&search, module);
    }
    AUTO_FREE char *mismatch = search.mismatch;
    if ((*fd = search.fd) >= 0)
        return NULL;
    return error_create(0,
                        "reading .NET needs the " DAC_FILE_NAME
                        " of version %s, which comes beside %s; give it with --dac, or name a server that has it with "
                        "--symbol-server%s",
                        runtime->version, module->path, mismatch ? mismatch : "");
}
