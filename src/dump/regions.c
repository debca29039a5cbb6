#include "dump/regions.h"

void regions_add(RegionList *regions, const Mapping *mapping, Range range, Keeping keeping)
{
    Region *last = regions->count > 0 ? &regions->items[regions->count - 1] : NULL;
    bool continues = last && last->mapping == mapping;
    Address covered = continues ? last->range.end : mapping->range.start;
    if (continues && range.start <= covered && last->keeping == keeping) {
        last->range.end = max_u64(covered, range.end);
        return;
    }
    if (covered < range.start)
        *VECTOR_ADD(regions) = (Region){{covered, range.start}, mapping, KEEP_NOTHING, INHERIT_COPY};
    if (max_u64(covered, range.start) < range.end)
        *VECTOR_ADD(regions) = (Region){{max_u64(covered, range.start), range.end}, mapping, keeping, INHERIT_COPY};
}

void regions_finish(RegionList *regions, const Mapping *mapping)
{
    regions_add(regions, mapping, (Range){mapping->range.end, mapping->range.end}, KEEP_NOTHING);
}

uint64_t regions_bytes(const RegionList *regions)
{
    uint64_t bytes = 0;
    VECTOR_EACH (region, regions)
        bytes += region->keeping == KEEP_NOTHING ? 0 : region->range.end - region->range.start;
    return bytes;
}
