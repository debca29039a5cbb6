#include "footprint/regions.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/lines.h"
#include "base/scan.h"
#include "base/system.h"
#include "target/core.h"
#include "target/proc.h"

enum { ENTRY_EXCLUSIVE_BIT = 56, ENTRY_PRESENT_BIT = 63 };

static const struct {
    const char *key;
    size_t offset;
} counters[] = {
    {"Rss:", offsetof(Region, resident)},        {"Anonymous:", offsetof(Region, anonymous)},
    {"Swap:", offsetof(Region, swapped)},        {"Private_Hugetlb:", offsetof(Region, huge)},
    {"Shared_Hugetlb:", offsetof(Region, huge)},
};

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

static bool parse_heading(const char *line, Mapping *mapping)
{
    const char *mode =
        scan_text(scan_hex(scan_text(scan_hex(line, &mapping->range.start), "-"), &mapping->range.end), " ");
    const char *rest = mode;
    for (int field = 0; field < 3; field++)
        rest = scan_past(rest, " ");
    mapping->path = scan_blanks(scan_decimal(rest, &mapping->inode));
    if (!mapping->path)
        return false;
    mapping->readable = mode[0] == 'r';
    mapping->writable = mode[1] == 'w';
    mapping->executable = mode[2] == 'x';
    mapping->shared = mode[3] == 's';
    return true;
}

static void read_counter(Region *region, const char *line)
{
    uint64_t kibibytes;
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        if (scan_decimal(scan_blanks(scan_text(line, counters[i].key)), &kibibytes))
            *(uint64_t *)((char *)region + counters[i].offset) += kibibytes * KIB;
}

static Error *read_process(const Target *target, Regions *regions)
{
    int fd = target_open_file(target, "smaps", O_RDONLY);
    if (fd < 0)
        return proc_explain_refusal(target_pid(target), "read process", -fd);
    CLEANUP(line_reader_close) LineReader *lines = line_reader_adopt(fd, "smaps");
    Region *region = NULL;
    for (Line line; line_reader_next(lines, &line);) {
        Mapping mapping = {0};
        if (parse_heading(line.text, &mapping))
            region = add_region(regions, &mapping, true);
        else if (region)
            read_counter(region, line.text);
    }
    return regions->count == 0 || target_has_ended(target)
               ? proc_explain_refusal(target_pid(target), "read process", ESRCH)
               : line_reader_error(lines);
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
