#include "agent/leaks/roots.h"

#include <fcntl.h>

#include "agent/leaks/view.h"
#include "agent/peek_x86_64.h"
#include "agent/signals/context_x86_64.h"
#include "agent/stacks/walk.h"
#include "base/system.h"

enum { MAX_ASKED_SHARED = 256 * MIB, UNOPENED = -1000000 };

static Pagemap pagemap;
static MapsReader maps;

/* A page of a shared mapping can hold data without being in our page tables. */
static Range shared_mapping;

static bool was_touched(Range range)
{
    if (pagemap.fd == UNOPENED)
        pagemap.fd = system_open("/proc/self/pagemap", O_RDONLY, 0);
    uint8_t resident = 0;
    return pagemap_has_contents(&pagemap, range) ||
           (range_holds(shared_mapping, range.start) &&
            SYSTEM_CALL(SYS_mincore, align_down(range.start, PAGE_BYTES), 1, &resident) == 0 && (resident & 1));
}

/* Passes over pages that are unreadable or were never written. */
static const uint64_t *read_words(void *context, Range range, size_t *size)
{
    (void)context;
    uint64_t word;
    *size = min_u64(range.end, align_up(range.start + 1, PAGE_BYTES)) - range.start;
    bool untouched = roots_may_be_sparse(&pagemap, range) && !was_touched(range);
    return untouched || !peek_word(range.start, &word) ? NULL : (const uint64_t *)range.start;
}

static void foresee_words(void *context, Range range)
{
    (void)context;
    __builtin_prefetch((const void *)range.start);
    __builtin_prefetch((const void *)(range.end - 1));
}

static bool mark_mappings(const Roots *roots)
{
    CLEANUP(system_close) int fd = maps.fd = system_open("/proc/thread-self/maps", O_RDONLY, 0);
    for (Mapping mapping; fd >= 0 && maps_next(&maps, &mapping);) {
        bool asked = mapping.shared && mapping.range.end - mapping.range.start <= MAX_ASKED_SHARED;
        shared_mapping = asked ? mapping.range : (Range){0};
        roots_mark_mapping(roots, &mapping);
    }
    return fd >= 0 && !maps.failed;
}

static bool mark_roots(void *context, const Marker *marker)
{
    const HaltedThread *others = context;
    size_t count = 1;
    for (const HaltedThread *thread = others; thread; thread = thread->next)
        count++;
    RootThread *threads = own_view().take(NULL, count * sizeof *threads), *next = threads;
    if (!threads)
        return false;

    Registers own = walk_out_of_exit();
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (register_known(&own, i))
            marker_add_root(marker, own.values[i]);
    *next++ = (RootThread){own.values[REGISTER_SP], self.stacks};
    for (const HaltedThread *thread = others; thread; thread = thread->next) {
        Range general, vector;
        context_registers(thread->context, &general, &vector);
        marker_add_roots(marker, general);
        marker_add_roots(marker, vector);
        *next++ = (RootThread){context_lowest_live(thread->context), thread->self->stacks};
    }
    Roots roots = {marker, threads, count, {directory.regions, module_get(MODULE_AGENT)->record.range}};
    roots_mark_alternate_stacks(&roots);
    return mark_mappings(&roots);
}

bool roots_judge(Census *census, const HaltedThread *others)
{
    HeapView view = own_view();
    pagemap.fd = UNOPENED;
    bool judged =
        census_judge(census, &view, &(RootFinder){{read_words, foresee_words, NULL}, mark_roots, (void *)others});
    system_close(&pagemap.fd);
    return judged;
}
