#include "footprint/regions.h"

#include <stdlib.h>

#include "base/system.h"
#include "base/text.h"
#include "target/core.h"
#include "target/usage.h"

enum { ENTRY_EXCLUSIVE_BIT = 56, ENTRY_PRESENT_BIT = 63 };

/* A core does not tell what is shared, so the name must. */
static MemoryKind kind_of(const Mapping *mapping, bool is_live)
{
    static const char *const memory_files[] = {"/dev/zero", "/anon_hugepage", "/dev/shm/",  "/run/shm/",
                                               "/memfd:",   "/SYSV",          "[anon_shmem"};
    const char *path = mapping->path;
    if (!mapping->readable && !mapping->writable && !mapping->executable)
        return MEMORY_RESERVED;
    for (size_t i = 0; i < COUNT_OF(memory_files); i++)
        if (text_after(path, memory_files[i]))
            return is_live && !mapping->shared && i < 2 ? MEMORY_ANONYMOUS : MEMORY_SHARED;
    return path[0] == '/' || text_after(path, "anon_inode:") || text_after(path, "[v") ? MEMORY_FILES
                                                                                       : MEMORY_ANONYMOUS;
}

/* A process that runs on may change its mappings between two reads of their list. */
static Region *add_region(Regions *regions, const Mapping *mapping, bool is_live)
{
    Address start = max_u64(mapping->range.start, regions->count ? regions->items[regions->count - 1].range.end : 0);
    if (start >= mapping->range.end || mapping->range.end > INT64_MAX / 2)
        return NULL;
    Region *region = VECTOR_ADD(regions);
    *region = (Region){.range = {start, mapping->range.end},
                       .kind = kind_of(mapping, is_live),
                       .is_writable = mapping->writable,
                       .path = copy_text(mapping->path)};
    return region;
}

static Error *read_process(const Target *target, Regions *regions)
{
    CLEANUP(usages_deinit) UsageList usages;
    Error *error = usages_read(target, &usages);
    VECTOR_EACH (usage, &usages) {
        Region *region = add_region(regions, &usage->mapping, true);
        if (!region)
            continue;
        region->resident = usage->resident;
        region->anonymous = usage->anonymous;
        region->swapped = usage->swapped;
        region->huge = usage->huge;
    }
    return error;
}

Error *regions_read(const Target *target, Regions *regions)
{
    *regions = (Regions){0};
    if (target_is_live(target))
        return read_process(target, regions);
    VECTOR_EACH (mapping, &target_core(target)->mappings)
        add_region(regions, mapping, false);
    return NULL;
}

void regions_deinit(Regions *regions)
{
    VECTOR_EACH (region, regions)
        free(region->path);
    free(regions->items);
}

PageState page_state(Pagemap *pagemap, Range range)
{
    if (!pagemap_has_contents(pagemap, range))
        return PAGE_ABSENT;
    if (!pagemap_knows(pagemap, range.start))
        return PAGE_DOUBTFUL;
    uint64_t entry = pagemap->entries[range.start / PAGE_BYTES - pagemap->first];
    return !(entry >> ENTRY_PRESENT_BIT) ? PAGE_AWAY : entry >> ENTRY_EXCLUSIVE_BIT & 1 ? PAGE_OWN : PAGE_DOUBTFUL;
}
