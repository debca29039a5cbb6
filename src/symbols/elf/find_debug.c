#include "symbols/elf/find_debug.h"

#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/text.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

typedef struct {
    DebugSources *sources;
    const char *name;
    BuildId id;
    const char *link; /* the name and checksum from .gnu_debuglink, which stand in for a missing build ID */
    GElf_Word checksum;
    bool is_shared; /* such a file may hold nothing but strings */
    DebugFile best;
} Search;

static bool has_checksum(const ElfFile *file, GElf_Word checksum)
{
    size_t size;
    const char *bytes = elf_rawfile(file->elf, &size);
    return bytes && crc32_z(0, (const Bytef *)bytes, size) == checksum;
}

/* Each of these returns whether the search is over. */
static bool consider(Search *search, const char *path)
{
    CLEANUP(elf_file_close) ElfFile file;
    if (!elf_file_open(&file, path) || !build_id_equal(file.id, search->id) ||
        (search->id.size == 0 && !(search->link && has_checksum(&file, search->checksum))))
        return false;
    bool complete = search->is_shared || elf_file_has_dwarf(&file);
    if (complete || !elf_file_section(&search->best.file, ".symtab")) {
        ElfFile worse = search->best.file;
        search->best.file = file;
        file = worse;
    }
    return complete;
}

static bool consider_by_build_id(Search *search, const char *folder)
{
    BuildIdText hex = build_id_hex(search->id);
    AUTO_FREE char *path =
        search->id.size > 1 ? format_text("%s/.build-id/%.2s/%s.debug", folder, hex.text, hex.text + 2) : NULL;
    return path && consider(search, path);
}

static bool consider_beside(Search *search, const char *root, const char *neighbour, const char *name)
{
    AUTO_FREE char *real = realpath(neighbour, NULL);
    const char *origin = real ? real : neighbour;
    AUTO_FREE char *path = format_text("%s%.*s%s", root, (int)(path_basename(origin) - origin), origin, name);
    return consider(search, path);
}

static bool consider_link(Search *search, const char *binary)
{
    AUTO_FREE char *hidden = format_text(".debug/%s", search->link);
    return consider_beside(search, "", binary, search->link) || consider_beside(search, "", binary, hidden) ||
           consider_beside(search, SYSTEM_DEBUG_FOLDER, binary, search->link);
}

static bool consider_folders(Search *search)
{
    Inventory *inventory = &search->sources->inventory;
    for (size_t i = 0; i < inventory->folders->count; i++)
        if (consider_by_build_id(search, inventory->folders->items[i]))
            return true;
    const InventoryEntries *entries = inventory_entries(inventory);
    VECTOR_EACH (entry, entries)
        if (build_id_equal(entry->id, search->id) && (entry->is_linked || search->is_shared) &&
            consider(search, entry->path))
            return true;
    return false;
}

static void consider_servers(Search *search)
{
    AUTO_FREE char *path =
        servers_fetch(&search->sources->servers, search->id, search->name, &search->best.server_failure);
    if (path && !consider(search, path))
        search->best.server_failure = format_text("what debuginfod sent, %s, is not its debug file", path);
}

DebugFile find_debug_file(DebugSources *sources, const RecordModule *module, const ElfFile *binary)
{
    Search search = {.sources = sources,
                     .name = path_basename(module->path),
                     .id = binary->elf ? binary->id : module_build_id(module)};
    if (binary->elf)
        search.link = dwelf_elf_gnu_debuglink(binary->elf, &search.checksum);
    if (search.id.size == 0 && !search.link)
        return search.best;
    if (!consider_by_build_id(&search, SYSTEM_DEBUG_FOLDER) &&
        !(search.link && (consider_link(&search, binary->path) || consider_link(&search, module->path))) &&
        !consider_folders(&search))
        consider_servers(&search);
    return search.best;
}

DebugFile find_shared_file(DebugSources *sources, const ElfFile *debug, SharedLink link)
{
    Search search = {.sources = sources, .name = path_basename(link.path), .id = link.id, .is_shared = true};
    if (!(link.path[0] == '/' ? consider(&search, link.path) : consider_beside(&search, "", debug->path, link.path)) &&
        !consider_by_build_id(&search, SYSTEM_DEBUG_FOLDER) && !consider_folders(&search))
        consider_servers(&search);
    return search.best;
}

void debug_file_deinit(DebugFile *debug)
{
    elf_file_close(&debug->file);
    free(debug->server_failure);
}
