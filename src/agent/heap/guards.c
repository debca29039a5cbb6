#include "agent/heap/guards.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "agent/agent.h"
#include "agent/region.h"
#include "base/cgroup.h"
#include "base/system.h"
#include "base/text.h"

/* An area takes two mappings, so this leaves the program over half of them. */
enum { MAP_COUNT_SHARE = 5, DEFAULT_MAP_COUNT = 65530, KEPT_PAGES = 1024 };

typedef enum { UNDECIDED, BY_REGIONS, BY_PROTECTION } Method;

static _Atomic Method method;
static _Atomic size_t areas, max_areas;

static size_t max_map_count(void)
{
    char text[32];
    uint64_t count;
    system_read_file("/proc/sys/vm/max_map_count", text, sizeof text);
    return text_number(text, 10, &count) ? count : DEFAULT_MAP_COUNT;
}

/* Each area wastes up to a page, and together they may take half of the memory. The budget keeps far below that. */
static COLD void decide(void)
{
    bool pages_many = agent.options.guard == GUARD_ALL || agent.options.focus.count > 0;
    size_t limit = pages_many ? memory_available() / 2 / PAGE_BYTES : SIZE_MAX;
    bool regions = agent.options.guard_method == GUARD_BY_BEST && guard_regions_work();
    max_areas = regions ? limit : min_u64(limit, max_map_count() / MAP_COUNT_SHARE);
    Method undecided = UNDECIDED;
    atomic_compare_exchange_strong(&method, &undecided, regions ? BY_REGIONS : BY_PROTECTION);
}

bool guards_reserve(void)
{
    if (method == UNDECIDED)
        decide();
    if (areas >= max_areas)
        return false;
    areas++;
    return true;
}

void guards_unreserve(void)
{
    areas--;
}

bool guards_close(Address start, size_t size)
{
    if (method == UNDECIDED)
        decide();
    /* Not mprotect: only a fresh mapping is sure to merge with the guards beside it, in a forked child too. */
    if (method == BY_PROTECTION || size >= GUARDS_LONG_RANGE)
        return memory_replace(start, size, PROT_NONE);
    long result;
    do
        result = SYSTEM_CALL(SYS_madvise, start, size, ADVICE_GUARD_INSTALL);
    while (result == -EINTR || result == -EAGAIN);
    return result == 0;
}

static bool protect(Address start, size_t size, int protection)
{
    return SYSTEM_CALL(SYS_mprotect, start, size, protection) == 0;
}

bool guards_open(Address start, size_t size)
{
    if (method == BY_PROTECTION)
        return protect(start, size, PROT_READ | PROT_WRITE);
    return SYSTEM_CALL(SYS_madvise, start, size, ADVICE_GUARD_REMOVE) == 0;
}

bool guards_lift(Address page)
{
    return protect(page, PAGE_BYTES, PROT_READ | PROT_WRITE) && guards_open(page, PAGE_BYTES);
}

void guards_lower(Address page)
{
    /* Protection keeps the contents but splits a mapping, so only so many pages get it. */
    static _Atomic Address kept[KEPT_PAGES];
    Address holder = 0;
    if (atomic_compare_exchange_strong(&kept[page / PAGE_BYTES % KEPT_PAGES], &holder, page) || holder == page)
        protect(page, PAGE_BYTES, PROT_NONE);
    else
        guards_close(page, PAGE_BYTES);
}
