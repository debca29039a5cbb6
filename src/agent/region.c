#include "agent/region.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "agent/agent.h"
#include "base/hash.h"
#include "base/system.h"

/* Above where mappings grow up from under `ulimit -s unlimited`, and below position-independent executables. */
#define LOWEST_BASE ((Address)0x3000 << 32)
#define BASE_CHOICES ((Address)0x1000 << 32)
#define TABLE_LIMIT ((uint64_t)64 << 30)

enum { MAP_FLAGS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, MIN_GROWTH = 256 * KIB };

static struct {
    Address base;
    size_t mapped;
    size_t taken;
} regions[REGION_COUNT];

static uint64_t limit_of(RegionId id)
{
    return id <= REGION_PACKED_SLOTS ? ZONE_LIMIT : TABLE_LIMIT;
}

void regions_init(void)
{
    /* Mixed from addresses that the kernel randomizes, so the heap holds still exactly when the rest does. */
    uint64_t random = hash_word(hash_word(0, (Address)regions), getauxval(AT_RANDOM) >> 12);
    Address base = LOWEST_BASE + align_down(random % BASE_CHOICES, HUGE_PAGE_BYTES);
    for (RegionId id = 0; id < REGION_COUNT; id++) {
        regions[id].base = base;
        base += limit_of(id);
    }
    directory.regions = (Range){regions[0].base, base};
}

void *region_base(RegionId id)
{
    return (void *)regions[id].base;
}

int memory_map_at(Address start, size_t size)
{
    long result = SYSTEM_CALL(SYS_mmap, start, size, PROT_READ | PROT_WRITE, MAP_FLAGS | MAP_FIXED_NOREPLACE, -1, 0);
    return result < 0 ? (int)result : 0;
}

bool memory_replace(Address start, size_t size, int protection)
{
    return SYSTEM_CALL(SYS_mmap, start, size, protection, MAP_FLAGS | MAP_FIXED, -1, 0) > 0;
}

bool region_reach(RegionId id, size_t size)
{
    size_t mapped = regions[id].mapped;
    if (size <= mapped)
        return true;
    /* These are read at random, at every allocation. */
    bool huge = (id == REGION_DEPOT || id == REGION_PACKED_SLOTS) && mapped >= HUGE_PAGE_BYTES;
    size_t growth = align_up(size - mapped, huge ? HUGE_PAGE_BYTES : MIN_GROWTH);
    if (size > limit_of(id) || memory_map_at(regions[id].base + mapped, growth) < 0)
        return false;
    if (id == REGION_ALTERNATE_STACKS || id == REGION_CACHES || id == REGION_LEAKS ||
        id == REGION_USAGE) /* these are mostly never touched */
        SYSTEM_CALL(SYS_madvise, regions[id].base + mapped, growth, MADV_NOHUGEPAGE);
    if (huge)
        SYSTEM_CALL(SYS_madvise, regions[id].base + mapped, growth, MADV_HUGEPAGE);
    regions[id].mapped += growth;
    return true;
}

void *region_take(RegionId id, size_t size)
{
    if (!region_reach(id, regions[id].taken + size))
        return NULL;
    regions[id].taken += size;
    return (void *)(regions[id].base + regions[id].taken - size);
}

uint64_t memory_resident(Address start, size_t size)
{
    uint64_t bytes = 0;
    for (size_t done = 0; done < size; done += MIN_GROWTH) {
        uint8_t pages[MIN_GROWTH / PAGE_BYTES] = {0};
        SYSTEM_CALL(SYS_mincore, start + done, min_u64(size - done, MIN_GROWTH), pages);
        for (size_t i = 0; i < COUNT_OF(pages); i++)
            bytes += pages[i] & 1 ? PAGE_BYTES : 0;
    }
    return bytes;
}

uint64_t regions_resident(void)
{
    uint64_t bytes = 0;
    for (RegionId id = 0; id < REGION_COUNT; id++)
        bytes += memory_resident(regions[id].base, regions[id].mapped);
    return bytes;
}
