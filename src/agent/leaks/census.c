#include "agent/leaks/census.h"

#include "agent/region.h"
#include "base/hash.h"

bool census_init(Census *census, size_t max_groups)
{
    size_t capacity = 4UL << log2_floor(max_groups | 16);
    *census = (Census){.groups = region_take(REGION_LEAKS, capacity * sizeof(CensusGroup)), .capacity = capacity};
    return census->groups != NULL;
}

void census_add(Census *census, StackId stack, LeakClass leak_class, size_t size)
{
    CensusGroup *group;
    for (size_t i = hash_word(leak_class, (uint64_t)stack << 8);; i++) {
        group = &census->groups[i & (census->capacity - 1)];
        if (group->facts.blocks == 0 || (group->stack == stack && group->facts.leak_class == leak_class))
            break;
    }
    census->used += group->facts.blocks == 0;
    group->stack = stack;
    leak_facts_add(&group->facts, &(LeakFacts){leak_class, size, 1, true});
}

/* A Shell sort, since qsort allocates. */
void census_sort(Census *census)
{
    CensusGroup *groups = census->groups;
    for (size_t i = 0; i < census->capacity; i++)
        if (groups[i].facts.blocks > 0)
            groups[census->count++] = groups[i];
    for (size_t gap = census->count; gap > 1;) {
        gap = gap < 5 ? 1 : gap * 5 / 11;
        for (size_t i = gap; i < census->count; i++) {
            CensusGroup moving = groups[i];
            size_t at = i;
            for (; at >= gap && leak_facts_compare(&moving.facts, &groups[at - gap].facts) < 0; at -= gap)
                groups[at] = groups[at - gap];
            groups[at] = moving;
        }
    }
}
