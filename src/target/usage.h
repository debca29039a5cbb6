/* What /proc/PID/smaps tells of each mapping of a live process. The kernel walks all its pages for that. */
#pragma once

#include "target/target.h"

typedef struct {
    Mapping mapping;
    uint64_t resident;
    uint64_t anonymous; /* of that, the process's own */
    uint64_t swapped;
    uint64_t huge;      /* in pages of hugetlbfs, which the kernel does not count as resident */
    bool is_withheld;   /* from dumps, by MADV_DONTDUMP */
    bool is_device;     /* reading may disturb it */
    bool is_on_request; /* userfaultfd manages it */
    bool differs_in_child;
} Usage;

/* In order of address; each owns its path. If the process runs on, mappings may overlap. */
typedef VECTOR(Usage) UsageList;

/* The list must be deinitialized even after an error. */
Error *usages_read(const Target *target, UsageList *usages);
void usages_deinit(UsageList *usages);

/* All zeros if nothing is mapped there. */
Usage usage_at(const UsageList *usages, Address address);

static inline bool usage_has_contents(const Usage *usage)
{
    return usage->resident || usage->swapped || usage->huge;
}
