#include "symbols/elf/inventory.h"

#include <stdlib.h>
#include <string.h>

#include "symbols/folders.h"

static void add_entry(Inventory *inventory, const char *path)
{
    CLEANUP(elf_file_close) ElfFile file;
    if (!elf_file_open(&file, path))
        return;
    BuildId id = {file.id.size ? memcpy(allocate(file.id.size, 1), file.id.bytes, file.id.size) : NULL, file.id.size};
    *VECTOR_ADD(&inventory->entries) = (InventoryEntry){.path = copy_text(path),
                                                        .id = id,
                                                        .modified = file.modified,
                                                        .is_linked = elf_file_is_linked(&file),
                                                        .is_debug_only = elf_file_is_debug_only(&file),
                                                        .is_split = elf_file_section(&file, ".debug_info.dwo") != NULL};
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

const InventoryEntries *inventory_entries(Inventory *inventory)
{
    if (inventory->listed)
        return &inventory->entries;
    CLEANUP(text_list_deinit) TextList paths = {0};
    inventory->listed = true;
    inventory->cut_short = !folders_list_files(inventory->folders, &paths);
    if (paths.count > 0)
        qsort(paths.items, paths.count, sizeof *paths.items, compare_paths);
    VECTOR_EACH (path, &paths)
        add_entry(inventory, *path);
    return &inventory->entries;
}

void inventory_deinit(Inventory *inventory)
{
    VECTOR_EACH (entry, &inventory->entries) {
        free(entry->path);
        free((void *)entry->id.bytes);
    }
    free(inventory->entries.items);
}
