#include "agent/leaks/leaks.h"

#include "agent/heap/block.h"
#include "agent/leaks/census.h"
#include "agent/leaks/roots.h"
#include "agent/lock.h"

#include "agent/stacks/depot.h"
#include "agent/threads.h"

enum { LISTED_HOLDERS = 10 };

/* Numbers the slots of both zones in one sequence. */
typedef struct {
    Marker marker;
    size_t *first_number[2]; /* by zone and span */
    size_t slot_count;
    Census census;
} Check;

static Zone *const zones[2] = {&packed_zone, &paged_zone};

static MarkBlock mark_block_of(const Check *check, const Block *block)
{
    return (MarkBlock){{block->start, block_end(block)},
                       check->first_number[block->zone == &paged_zone][block->span] + block->index};
}

static bool find_block(void *context, Address address, MarkBlock *found)
{
    Block block;
    if (!block_at(address, &block) || !block_is(&block, SLOT_LIVE) || address - block.start >= max_u64(block.size, 1))
        return false;
    *found = mark_block_of(context, &block);
    return true;
}

static void *take(size_t size)
{
    return region_take(REGION_LEAKS, align_up(size + 1, BLOCK_ALIGNMENT));
}

static bool check_init(Check *check)
{
    *check = (Check){0};
    for (size_t z = 0; z < COUNT_OF(zones); z++) {
        size_t spans = zone_size(zones[z]) >> SPAN_SHIFT;
        if (!(check->first_number[z] = take(spans * sizeof(size_t))))
            return false;
        for (size_t i = 0; i < spans; i++) {
            check->first_number[z][i] = check->slot_count;
            check->slot_count += span_own_slots(&zones[z]->spans[i], i);
        }
    }
    check->marker = (Marker){find_block,
                             roots_read,
                             check,
                             {packed_zone.base, paged_zone.base + zone_size(&paged_zone)},
                             take(check->slot_count),
                             take((check->slot_count + 1) * sizeof(MarkRange))};
    return check->marker.marks && check->marker.pending &&
           census_init(&check->census, min_u64(check->slot_count, 3 * depot_count()));
}

typedef void BlockVisitor(Check *check, const Block *block);

ALWAYS_INLINE void visit_blocks(Check *check, unsigned state, BlockVisitor *visit)
{
    for (size_t z = 0; z < COUNT_OF(zones); z++) {
        for (uint32_t span = 1; span < zone_size(zones[z]) >> SPAN_SHIFT; span++) {
            const Slot *slots = zone_slots(zones[z], span)->slots;
            for (uint32_t i = 0, count = (uint32_t)span_own_slots(&zones[z]->spans[span], span); i < count; i++) {
                if (slot_state(atomic_load_explicit(&slots[i].head, memory_order_relaxed)) != state)
                    continue;
                Block block = block_in_span(zones[z], span, i);
                visit(check, &block);
            }
        }
    }
}

/* A halted thread may be in the middle of resizing it. */
static void mark_from_contents(Check *check, const Block *block)
{
    marker_add_roots(&check->marker, (MarkRange){block->start, block_end(block)});
}

/* The threads that held what was allocated before a fork are gone, with their registers. Those blocks are the parent's
 * to judge, and what they point to is not lost. */
static bool is_inherited(const Block *block)
{
    return threads_is_inherited(block->history % (1 << THREAD_NUMBER_BITS));
}

static void mark_if_inherited(Check *check, const Block *block)
{
    if (is_inherited(block))
        marker_add_root(&check->marker, block->start);
}

static void classify(Check *check, const Block *block)
{
    MarkBlock marked = mark_block_of(check, block);
    marker_classify(&check->marker, &marked);
}

static void count(Check *check, const Block *block)
{
    static const LeakClass classes[] = {
        [MARK_REACHABLE] = LEAK_REACHABLE, [MARK_DIRECT] = LEAK_DIRECT, [MARK_INDIRECT] = LEAK_INDIRECT};
    if (!is_inherited(block))
        census_add(&check->census, (StackId)(block->head >> SLOT_STACK_SHIFT),
                   classes[check->marker.marks[mark_block_of(check, block).number]], block->size);
}

static bool take_census(Check *check, const HaltedThread *others)
{
    if (!check_init(check) || !roots_mark(&check->marker, others))
        return false;
    if (others)
        visit_blocks(check, SLOT_BUSY, mark_from_contents);
    if (agent.forked)
        visit_blocks(check, SLOT_LIVE, mark_if_inherited);
    visit_blocks(check, SLOT_LIVE, classify);
    visit_blocks(check, SLOT_LIVE, count);
    census_sort(&check->census);
    return true;
}

static void report_census(const Census *census)
{
    LeakFacts totals[LEAK_CLASS_COUNT] = {0};
    size_t listed = 0, limit = agent.options.leak_limit ? agent.options.leak_limit : SIZE_MAX;
    for (const CensusGroup *group = census->groups; group < census->groups + census->count; group++) {
        leak_facts_add(&totals[group->facts.leak_class], &group->facts);
        if ((group->facts.leak_class != LEAK_REACHABLE || agent.options.leaks == LEAKS_ALL) && listed++ < limit)
            report_leak(depot_get(group->stack), &group->facts, NOTICED_AT_EXIT);
    }
    report_leak_totals(totals);
}

static void halt_and_check(void)
{
    const HaltedThread *others;
    locks_acquire_all(); /* so that no thread halts with the heap's lists half changed */
    bool halted = halt_others(&others);
    locks_release_all();
    Check check;
    bool counted = halted && take_census(&check, others);
    roots_close();
    if (counted)
        report_census(&check.census);
    else
        report_leak_totals(NULL);
}

static void count_as_held(Check *check, const Block *block)
{
    /* Other threads run on, and may bring stacks that the table has no room for. */
    StackId stack = (StackId)(block->head >> SLOT_STACK_SHIFT);
    if (check->census.used < check->census.capacity / 2)
        census_add(&check->census, stack, LEAK_REACHABLE, block->size);
}

void leaks_report_holders(void)
{
    Check check = {0};
    if (!census_init(&check.census, depot_count()))
        return;
    visit_blocks(&check, SLOT_LIVE, count_as_held);
    census_sort(&check.census);
    for (size_t i = 0; i < check.census.count && i < LISTED_HOLDERS; i++)
        report_leak(depot_get(check.census.groups[i].stack), &check.census.groups[i].facts, NOTICED_AT_CRASH);
}

void leaks_check(void)
{
    static atomic_flag done = ATOMIC_FLAG_INIT;
    if (agent.options.leaks == LEAKS_OFF || agent.own_malloc || atomic_flag_test_and_set(&done))
        return;
    if (self.locks_held)
        report_leak_totals(NULL);
    else /* a thread that was halted in the middle of a report would keep ours from being made */
        report_exclusively(halt_and_check);
}
