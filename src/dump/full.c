#include "dump/regions.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/system.h"
#include "base/text.h"
#include "target/usage.h"

/* A shorter run of unused pages is not worth another segment. */
enum { MIN_GAP_BYTES = 256 * KIB };

static void add_used(RegionList *regions, const Mapping *mapping, Pagemap *pagemap)
{
    Address end = 0;
    for (Address page = mapping->range.start; page < mapping->range.end; page += PAGE_BYTES) {
        if (!pagemap_has_contents(pagemap, (Range){page, mapping->range.end}))
            continue;
        regions_add(regions, mapping, (Range){end && page - end < MIN_GAP_BYTES ? end : page, page + PAGE_BYTES},
                    KEEP_USED);
        end = page + PAGE_BYTES;
    }
}

/* Tools for .NET look for the names of types and methods in the core alone. */
static bool is_assembly(const Mapping *mapping)
{
    size_t length = path_unmarked_length(mapping->path, strlen(mapping->path));
    return mapping->readable && length > strlen(".dll") &&
           text_after_any_case(mapping->path + length - strlen(".dll"), ".dll");
}

/* Without a build ID in the dump, no file can be proved to be the module's. */
static bool is_needed_to_unwind(const ModuleList *modules, const Mapping *mapping)
{
    int module = mapping->readable ? modules_at(modules, mapping->range.end - 1) : NO_MODULE;
    module = module == NO_MODULE && mapping->readable ? modules_at(modules, mapping->range.start) : module;
    if (module == NO_MODULE)
        return false;
    const ModuleLayout *layout = &modules->layouts.items[module];
    return layout->notes.start ? layout->notes.end > layout->range.start + PAGE_BYTES &&
                                     range_holds(mapping->range, layout->notes.start)
                               : range_holds(mapping->range, layout->frame_index);
}

static void add_mapping(RegionList *regions, const ModuleList *modules, const Mapping *mapping, const Usage *usage,
                        Pagemap *pagemap)
{
    bool starts_module =
        mapping->offset == 0 && mapping->path[0] && modules_at(modules, mapping->range.start) != NO_MODULE;
    bool changed = usage->anonymous || usage->swapped || is_needed_to_unwind(modules, mapping);
    bool gone = mapping->path[path_unmarked_length(mapping->path, strlen(mapping->path))] != '\0';
    bool is_memory = mapping->shared ? gone || mapping->path[0] != '/' || text_after(mapping->path, "/dev/shm/")
                                     : mapping->path[0] != '/' || text_after(mapping->path, "/dev/zero") ||
                                           text_after(mapping->path, "/anon_hugepage");
    if (usage->is_withheld || usage->is_device)
        return;
    if (is_assembly(mapping) ||
        (is_memory ? starts_module : !mapping->shared && (changed || (gone && mapping->readable))))
        regions_add(regions, mapping, mapping->range, KEEP_ALL);
    else if (is_memory && usage_has_contents(usage))
        add_used(regions, mapping, pagemap);
    else if (starts_module)
        regions_add(regions, mapping, (Range){mapping->range.start, mapping->range.start + PAGE_BYTES}, KEEP_ALL);
}

Error *regions_for_full_dump(const Target *target, const MappingList *mappings, const ModuleList *modules,
                             RegionList *regions, uint64_t *withheld_bytes)
{
    CLEANUP(usages_deinit) UsageList usages;
    Error *error = usages_read(target, &usages);
    if (error)
        return error;
    AUTO_FREE Pagemap *pagemap = NEW(Pagemap);
    CLEANUP(system_close) int fd = pagemap->fd = target_open_file(target, "pagemap", O_RDONLY);
    if (fd < 0)
        return error_create(-fd, "cannot read /proc/%d/pagemap", target_pid(target));
    VECTOR_EACH (mapping, mappings) {
        Usage usage = usage_at(&usages, mapping->range.start);
        size_t first = regions->count;
        add_mapping(regions, modules, mapping, &usage, pagemap);
        regions_finish(regions, mapping);
        for (size_t i = first; i < regions->count; i++)
            regions->items[i].inheritance = usage.is_on_request      ? INHERIT_ON_REQUEST
                                            : usage.differs_in_child ? INHERIT_OTHER
                                                                     : INHERIT_COPY;
        *withheld_bytes += usage.is_withheld ? usage.anonymous + usage.swapped : 0;
    }
    return NULL;
}
