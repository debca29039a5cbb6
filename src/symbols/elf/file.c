#include "symbols/elf/file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

enum { MAX_SEARCHED_FILES = 100000 };

bool elf_file_open(ElfFile *file, const char *path)
{
    struct stat status;
    *file = (ElfFile){0};
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);
    *file = (ElfFile){.elf = elf_begin(fd, ELF_C_READ_MMAP, NULL), .fd = fd, .path = copy_text(path)};
    if (elf_kind(file->elf) != ELF_K_ELF) {
        elf_file_close(file);
        return false;
    }
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    file->build_id = id;
    file->build_id_size = size > 0 && size <= MAX_BUILD_ID ? (size_t)size : 0;
    file->modified = modified_nanoseconds(&status);
    return true;
}

void elf_file_close(ElfFile *file)
{
    if (!file->path)
        return;
    elf_end(file->elf);
    close(file->fd);
    free(file->path);
    *file = (ElfFile){0};
}

Elf_Scn *elf_file_section(const ElfFile *file, const char *name)
{
    size_t names;
    if (!file->elf || elf_getshdrstrndx(file->elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *found = gelf_getshdr(section, &header) ? elf_strptr(file->elf, names, header.sh_name) : NULL;
        if (found && strcmp(found, name) == 0 && header.sh_type != SHT_NOBITS)
            return section;
    }
    return NULL;
}

bool elf_file_has_dwarf(const ElfFile *file)
{
    return elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info");
}

RecordModule elf_file_as_module(const ElfFile *file, const char *path)
{
    RecordModule module = {
        .path = path, .build_id_size = file->build_id_size, .modified = file->build_id_size ? 0 : file->modified};
    if (file->build_id_size)
        memcpy(module.build_id, file->build_id, file->build_id_size);
    return module;
}

bool elf_file_matches(const ElfFile *file, const RecordModule *module)
{
    if (file->build_id_size != module->build_id_size)
        return false;
    return module->build_id_size ? memcmp(file->build_id, module->build_id, module->build_id_size) == 0
                                 : file->modified == module->modified;
}

typedef struct {
    const RecordModule *module;
    const char *link; /* the name and checksum from .gnu_debuglink */
    GElf_Word checksum;
    ElfFile best;
} Search;

static bool has_checksum(const ElfFile *file, GElf_Word checksum)
{
    size_t size;
    const char *bytes = elf_rawfile(file->elf, &size);
    return bytes && crc32_z(0, (const Bytef *)bytes, size) == checksum;
}

/* Returns whether the search is over. */
static bool consider(Search *search, const char *path)
{
    CLEANUP(elf_file_close) ElfFile file;
    if (!elf_file_open(&file, path))
        return false;
    bool matches = search->module->build_id_size ? elf_file_matches(&file, search->module)
                                                 : search->link && text_equal(path_basename(path), search->link) &&
                                                       has_checksum(&file, search->checksum);
    bool complete = matches && elf_file_has_dwarf(&file);
    if (complete || (matches && !elf_file_section(&search->best, ".symtab"))) {
        ElfFile worse = search->best;
        search->best = file;
        file = worse;
    }
    return complete;
}

static bool consider_by_build_id(Search *search, const char *folder)
{
    char hex[2 * MAX_BUILD_ID + 1];
    Writer writer = WRITER_OVER(hex);
    writer_hex_bytes(&writer, search->module->build_id, search->module->build_id_size);
    AUTO_FREE char *path = writer.length > 2 ? format_text("%s/.build-id/%.2s/%s.debug", folder, hex, hex + 2) : NULL;
    return path && consider(search, path);
}

static bool consider_links(Search *search)
{
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {SYSTEM_DEBUG_FOLDER, ""}};
    const char *binary = search->module->path;
    for (size_t i = 0; search->link && i < COUNT_OF(places); i++) {
        AUTO_FREE char *path = format_text("%s%.*s%s%s", places[i][0], (int)(path_basename(binary) - binary), binary,
                                           places[i][1], search->link);
        if (consider(search, path))
            return true;
    }
    return false;
}

static bool consider_tree(Search *search, const char *folder)
{
    FTS *tree = fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!tree)
        return false;
    bool found = false;
    const FTSENT *entry;
    for (size_t seen = 0; !found && seen < MAX_SEARCHED_FILES && (entry = fts_read(tree)); seen++)
        found = (entry->fts_info == FTS_F || entry->fts_info == FTS_SL) && consider(search, entry->fts_path);
    fts_close(tree);
    return found;
}

bool elf_file_find_debug(ElfFile *debug, const ElfFile *binary, const RecordModule *module, const OptionList *folders)
{
    Search search = {.module = module};
    if (binary->elf)
        search.link = dwelf_elf_gnu_debuglink(binary->elf, &search.checksum);
    bool found = consider_by_build_id(&search, SYSTEM_DEBUG_FOLDER) || consider_links(&search);
    for (size_t i = 0; !found && i < folders->count; i++)
        found = consider_by_build_id(&search, folders->items[i]) || consider_tree(&search, folders->items[i]);
    *debug = search.best;
    return debug->elf != NULL;
}
