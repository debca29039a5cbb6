#include "agent/checks/locks/order.h"

#include "agent/agent.h"
#include "agent/checks/checks.h"
#include "agent/checks/locks/cycle.h"
#include "agent/lock.h"
#include "agent/region.h"
#include "agent/stacks/depot.h"

enum { MAX_BYTES = 64 * MIB, FIRST_SWEEP_BYTES = 256 * KIB, BUCKETS = 1 << 16 };

/* Searches may look at this many acquisitions, and earn more with each one that is added. */
enum { SEARCH_ALLOWANCE = 10 * 1000 * 1000, SEARCH_EARNINGS = 1000 };

/* Named by its offset in the region, in words; 0 is none. The `spare` of a held lock leads to the next acquisition that
 * holds it, and that of the wanted one to the next in its bucket. */
typedef struct {
    uint32_t thread;
    uint32_t count;
    Hold holds[];
} Acquisition;

/* Named by its index; 0 is none. */
typedef struct {
    uint64_t mark;
    uint32_t next_in_bucket;
    uint32_t holders; /* the first acquisition */
    bool is_wanted;
    /* Of the latest search that has reached it. */
    uint32_t search;
    uint32_t by;   /* the acquisition that wants it */
    uint32_t from; /* the lock before it */
    uint32_t next_in_queue;
} Node;

_Atomic uint64_t seen_orders[SEEN_ORDERS];

/* All under LOCK_CHECKS. */
static uint32_t acquisition_buckets[BUCKETS], node_buckets[BUCKETS];
static uint32_t used_words = 1, node_count = 1, search_count;
static size_t sweep_at = FIRST_SWEEP_BYTES;
static int64_t allowance = SEARCH_ALLOWANCE;
static bool is_incomplete;

static Acquisition *acquisition_at(uint32_t id)
{
    return (Acquisition *)((uint64_t *)region_base(REGION_ORDERS) + id);
}

static uint32_t words_for(size_t count)
{
    return (uint32_t)((sizeof(Acquisition) + count * sizeof(Hold)) / sizeof(uint64_t));
}

static Hold *wanted_by(Acquisition *acquisition)
{
    return &acquisition->holds[acquisition->count - 1];
}

static Hold *held_by(Acquisition *acquisition, uint64_t mark)
{
    for (Hold *hold = acquisition->holds; hold < wanted_by(acquisition); hold++)
        if (hold->mark == mark)
            return hold;
    return NULL;
}

static Node *node_at(uint32_t id)
{
    return (Node *)region_base(REGION_ORDERED_LOCKS) + id;
}

/* There must be room. */
static uint32_t node_of(uint64_t mark)
{
    uint32_t *bucket = &node_buckets[mark % BUCKETS], id = *bucket;
    while (id && node_at(id)->mark != mark)
        id = node_at(id)->next_in_bucket;
    if (id)
        return id;
    *node_at(node_count) = (Node){mark, .next_in_bucket = *bucket};
    return *bucket = node_count++;
}

/* Takes in the one that has been written at the end, unless it is known. */
static Acquisition *commit(void)
{
    Acquisition *added = acquisition_at(used_words);
    uint64_t key = order_key(added->holds, added->count);
    uint32_t *bucket = &acquisition_buckets[key % BUCKETS];
    for (uint32_t id = *bucket; id; id = wanted_by(acquisition_at(id))->spare)
        if (order_key(acquisition_at(id)->holds, acquisition_at(id)->count) == key)
            return NULL;
    wanted_by(added)->spare = *bucket;
    *bucket = used_words;
    node_at(node_of(wanted_by(added)->mark))->is_wanted = true;
    for (Hold *hold = added->holds; hold < wanted_by(added); hold++) {
        Node *node = node_at(node_of(hold->mark));
        hold->spare = node->holders;
        node->holders = used_words;
    }
    used_words += words_for(added->count);
    return added;
}

/* Leaves out the locks that have ended, and what has no meaning without them. */
static void sweep(void)
{
    uint32_t end = used_words;
    used_words = node_count = 1;
    for (size_t i = 0; i < BUCKETS; i++)
        acquisition_buckets[i] = node_buckets[i] = 0;
    for (uint32_t id = 1; id < end;) {
        Acquisition old = *acquisition_at(id), *kept = acquisition_at(used_words);
        const Hold *holds = acquisition_at(id)->holds;
        id += words_for(old.count);
        if (!hold_has_lock(&holds[old.count - 1]))
            continue;
        uint32_t count = 0;
        for (size_t i = 0; i < old.count; i++) {
            Hold hold = holds[i];
            if (i + 1 == old.count || hold_has_lock(&hold))
                kept->holds[count++] = hold;
        }
        *kept = (Acquisition){old.thread, count};
        if (count > 1)
            commit();
    }
    sweep_at = max_u64(2 * sizeof(uint64_t) * used_words, FIRST_SWEEP_BYTES);
}

static bool make_room(size_t count)
{
    if (used_words * sizeof(uint64_t) >= sweep_at)
        sweep();
    size_t bytes = (used_words + words_for(count)) * sizeof(uint64_t);
    return bytes <= MAX_BYTES && region_reach(REGION_ORDERS, bytes) &&
           region_reach(REGION_ORDERED_LOCKS, (node_count + count) * sizeof(Node));
}

static bool exclude_each_other(Acquisition *a, Acquisition *b)
{
    for (const Hold *hold = a->holds; hold < wanted_by(a); hold++) {
        const Hold *twin = held_by(b, hold->mark);
        if (twin && holds_conflict(hold, twin))
            return true;
    }
    return false;
}

/* Whether it could be under way together with all those that lead to this lock. */
static bool fits_path(Acquisition *candidate, uint32_t node)
{
    for (; node; node = node_at(node)->from, allowance--)
        if (exclude_each_other(candidate, acquisition_at(node_at(node)->by)))
            return false;
    return true;
}

static void trace_cycle(Cycle *cycle, Acquisition *added, Acquisition *last, uint32_t node)
{
    cycle_add(cycle, held_by(added, wanted_by(last)->mark), wanted_by(added), added->thread);
    for (; node; last = acquisition_at(node_at(node)->by), node = node_at(node)->from)
        cycle_add(cycle, held_by(last, node_at(node)->mark), wanted_by(last), last->thread);
}

/* Breadth first, from the lock that it wants to any that it holds. */
static void search(Acquisition *added, Cycle *cycle)
{
    uint32_t first = node_of(wanted_by(added)->mark), tail = first;
    Node *start = node_at(first);
    start->search = ++search_count;
    start->by = used_words - words_for(added->count);
    start->from = start->next_in_queue = 0;
    for (uint32_t at = first; at; at = node_at(at)->next_in_queue) {
        const Node *node = node_at(at);
        const Hold *awaited = wanted_by(acquisition_at(node->by));
        for (uint32_t id = node->holders, later; id && allowance > 0; id = later, allowance--) {
            Acquisition *holder = acquisition_at(id);
            const Hold *held = held_by(holder, node->mark), *wanted = wanted_by(holder),
                       *closing = held_by(added, wanted->mark);
            later = held->spare;
            uint32_t next = node_of(wanted->mark);
            if (node_at(next)->search == search_count || !(closing || node_at(next)->holders) ||
                !holds_conflict(awaited, held) || !fits_path(holder, at) || !hold_has_lock(wanted))
                continue;
            if (closing && holds_conflict(closing, wanted)) {
                trace_cycle(cycle, added, holder, at);
                return;
            }
            Node *reached = node_at(next);
            reached->search = search_count;
            reached->by = id;
            reached->from = at;
            reached->next_in_queue = 0;
            tail = node_at(tail)->next_in_queue = next;
        }
    }
}

/* Returns whether this is the first time that a limit has been met. */
static bool add(const Hold *holds, size_t count, Cycle *cycle)
{
    HOLD_LOCK(LOCK_CHECKS);
    bool was_incomplete = is_incomplete, has_room = make_room(count);
    is_incomplete |= !has_room;
    if (has_room) {
        *acquisition_at(used_words) = (Acquisition){self.number, (uint32_t)count};
        for (size_t i = 0; i < count; i++)
            acquisition_at(used_words)->holds[i] = holds[i];
    }
    Acquisition *added = has_room ? commit() : NULL;
    bool can_close = false;
    for (size_t i = 0; added && i + 1 < count; i++)
        can_close |= node_at(node_of(holds[i].mark))->is_wanted;
    allowance += added ? SEARCH_EARNINGS : 0;
    if (can_close)
        search(added, cycle);
    is_incomplete |= allowance <= 0;
    return is_incomplete && !was_incomplete;
}

void order_add(const Hold *holds, size_t count)
{
    uint64_t key = order_key(holds, count);
    atomic_store_explicit(&seen_orders[key % SEEN_ORDERS], key, memory_order_relaxed);
    if (!is_mark(holds[count - 1].mark)) /* nothing tells when such a lock ends */
        return;
    /* .NET takes an entry's lock under its table's while no other thread can have that, and later the reverse. */
    if (checks_caller_is_dotnet(depot_get(holds[count - 1].stack)))
        return;
    Cycle cycle;
    cycle.length = cycle.identity = 0;
    if (add(holds, count, &cycle))
        report_message("there are too many orders of locks to follow them all, so a cycle may be missed\n");
    if (cycle.length > 0)
        cycle_report(&cycle, PROBLEM_LOCK_CYCLE);
}
