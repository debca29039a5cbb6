#include "target/usage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/lines.h"
#include "base/scan.h"
#include "target/proc.h"

static const struct {
    const char *key;
    size_t offset;
} counters[] = {
    {"Rss:", offsetof(Usage, resident)},        {"Anonymous:", offsetof(Usage, anonymous)},
    {"Swap:", offsetof(Usage, swapped)},        {"Private_Hugetlb:", offsetof(Usage, huge)},
    {"Shared_Hugetlb:", offsetof(Usage, huge)},
};

/* A child's huge pages are taken away from it when none are left for a copy. */
static void read_flags(Usage *usage, const char *flags)
{
    usage->is_withheld = strstr(flags, " dd");
    usage->is_device = strstr(flags, " io") || strstr(flags, " pf");
    usage->is_on_request = strstr(flags, " um") || strstr(flags, " uw") || strstr(flags, " ui");
    usage->differs_in_child =
        strstr(flags, " dc") || strstr(flags, " wf") || strstr(flags, " ht") || strstr(flags, " ms");
}

static void read_detail(Usage *usage, const char *line)
{
    uint64_t kibibytes;
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        if (scan_decimal(scan_blanks(scan_text(line, counters[i].key)), &kibibytes))
            *(uint64_t *)((char *)usage + counters[i].offset) += kibibytes * KIB;
    if (scan_text(line, "VmFlags:"))
        read_flags(usage, line);
}

Error *usages_read(const Target *target, UsageList *usages)
{
    *usages = (UsageList){0};
    int fd = target_open_file(target, "smaps", O_RDONLY);
    if (fd < 0)
        return proc_explain_refusal(target_pid(target), "read process", -fd);
    CLEANUP(line_reader_close) LineReader *lines = line_reader_adopt(fd, "smaps");
    for (Line line; line_reader_next(lines, &line);) {
        Mapping mapping;
        if (mapping_parse(line.text, &mapping)) {
            mapping.path = copy_text(mapping.path);
            VECTOR_ADD(usages)->mapping = mapping;
        } else if (usages->count > 0) {
            read_detail(&usages->items[usages->count - 1], line.text);
        }
    }
    return usages->count == 0 || target_has_ended(target)
               ? proc_explain_refusal(target_pid(target), "read process", ESRCH)
               : line_reader_error(lines);
}

void usages_deinit(UsageList *usages)
{
    VECTOR_EACH (usage, usages)
        free((char *)usage->mapping.path);
    free(usages->items);
}

Usage usage_at(const UsageList *usages, Address address)
{
    const Usage *usage = ranges_find(usages->items, usages->count, sizeof *usage, address);
    return usage ? *usage : (Usage){0};
}
