#include "dump/regions.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/lines.h"
#include "base/system.h"
#include "base/text.h"

/* A shorter run of unused pages is not worth another segment. */
enum { MIN_GAP_BYTES = 256 * KIB };

typedef struct {
    bool used;     /* some page is in memory or swap */
    bool changed;  /* some page is the process's own */
    bool excluded; /* by MADV_DONTDUMP, or as a device's memory, which reading may disturb */
    Inheritance inheritance;
} Usage;

static bool counts_some(const char *line, const char *key)
{
    const char *number = text_after(line, key);
    return number && strtoull(number, NULL, 10) > 0;
}

/* The child's huge pages are taken away from it when none are left for a copy. */
static void read_flags(Usage *usage, const char *flags)
{
    usage->excluded = strstr(flags, " dd") || strstr(flags, " io") || strstr(flags, " pf");
    if (strstr(flags, " um") || strstr(flags, " uw") || strstr(flags, " ui"))
        usage->inheritance = INHERIT_ON_REQUEST;
    else if (strstr(flags, " dc") || strstr(flags, " wf") || strstr(flags, " ht") || strstr(flags, " ms"))
        usage->inheritance = INHERIT_OTHER;
}

static Error *read_usage(const Target *target, const MappingList *mappings, Usage *usages)
{
    int fd = target_open_file(target, "smaps", O_RDONLY);
    if (fd < 0)
        return error_create(-fd, "cannot read /proc/%d/smaps", target_pid(target));
    CLEANUP(line_reader_close) LineReader *lines = line_reader_adopt(fd, "smaps");
    Usage unlisted = {0}, *usage = &unlisted;
    for (Line line; line_reader_next(lines, &line);) {
        char *rest;
        Address start = strtoull(line.text, &rest, 16);
        if (*rest == '-') {
            const Mapping *mapping = mappings_find(mappings, start);
            usage = mapping ? &usages[mapping - mappings->items] : &unlisted;
        }
        usage->changed |= counts_some(line.text, "Anonymous:") || counts_some(line.text, "Swap:");
        usage->used |= usage->changed || counts_some(line.text, "Rss:") || counts_some(line.text, "Private_Hugetlb:") ||
                       counts_some(line.text, "Shared_Hugetlb:");
        if (text_after(line.text, "VmFlags:"))
            read_flags(usage, line.text);
    }
    return NULL;
}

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

static void add_mapping(RegionList *regions, const Mapping *mapping, Usage usage, bool starts_module, Pagemap *pagemap)
{
    bool gone = mapping->path[path_unmarked_length(mapping->path, strlen(mapping->path))] != '\0';
    bool is_memory = mapping->shared ? gone || mapping->path[0] != '/' || text_after(mapping->path, "/dev/shm/")
                                     : mapping->path[0] != '/' || text_after(mapping->path, "/dev/zero") ||
                                           text_after(mapping->path, "/anon_hugepage");
    if (usage.excluded)
        return;
    if (is_assembly(mapping) ||
        (is_memory ? starts_module : !mapping->shared && (usage.changed || (gone && mapping->readable))))
        regions_add(regions, mapping, mapping->range, KEEP_ALL);
    else if (is_memory && usage.used)
        add_used(regions, mapping, pagemap);
    else if (starts_module)
        regions_add(regions, mapping, (Range){mapping->range.start, mapping->range.start + PAGE_BYTES}, KEEP_ALL);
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

Error *regions_for_full_dump(const Target *target, const MappingList *mappings, const ModuleList *modules,
                             RegionList *regions)
{
    AUTO_FREE Usage *usages = allocate(mappings->count, sizeof(Usage));
    Error *error = read_usage(target, mappings, usages);
    if (error)
        return error;
    AUTO_FREE Pagemap *pagemap = NEW(Pagemap);
    CLEANUP(system_close) int fd = pagemap->fd = target_open_file(target, "pagemap", O_RDONLY);
    if (fd < 0)
        return error_create(-fd, "cannot read /proc/%d/pagemap", target_pid(target));
    VECTOR_EACH (mapping, mappings) {
        bool starts_module =
            mapping->offset == 0 && mapping->path[0] && modules_at(modules, mapping->range.start) != NO_MODULE;
        Usage usage = usages[mapping - mappings->items];
        size_t first = regions->count;
        usage.changed |= is_needed_to_unwind(modules, mapping);
        add_mapping(regions, mapping, usage, starts_module, pagemap);
        regions_finish(regions, mapping);
        for (size_t i = first; i < regions->count; i++)
            regions->items[i].inheritance = usage.inheritance;
    }
    return NULL;
}
