#include "agent/heap/limits.h"

#include "agent/agent.h"
#include "agent/heap/heap.h"
#include "agent/leaks/leaks.h"
#include "agent/report.h"
#include "base/cgroup.h"

static uint64_t max_heap;
static _Atomic uint64_t allocations;

void limits_init(void)
{
    uint64_t asked = agent.options.max_heap;
    max_heap = asked & PERCENTAGE ? memory_available() / 100 * (asked & ~PERCENTAGE) : asked;
}

bool limits_apply(void)
{
    return max_heap || agent.options.max_request || agent.options.fail_alloc || agent.options.letters.fatal_request;
}

static COLD void abort_for(size_t size, const Stack *stack)
{
    Report report = {.incident = {.kind = KIND_OUT_OF_MEMORY, .noticed = NOTICED_IN_CALL, .length = size},
                     .access = stack};
    report.incident.leak.bytes = heap_totals().live_bytes;
    if (!report_finding(&report))
        return;
    leaks_report_holders();
    report_die();
}

static bool within_limits(size_t size, size_t replaced)
{
    if (agent.options.max_request && size > agent.options.max_request)
        return false;
    return !max_heap || size <= replaced || size - replaced <= max_heap - min_u64(max_heap, heap_totals().live_bytes);
}

bool limits_allow(const Request *request)
{
    if (agent.options.fail_alloc && (self.refuse_retry || ++allocations == agent.options.fail_alloc)) {
        self.refuse_retry = head_family(request->flags) != FAMILY_MALLOC;
        return false;
    }
    bool fatal = agent.options.letters.fatal_request && request->size > agent.options.letters.fatal_request;
    bool allowed = !fatal && within_limits(request->size, request->replaced);
    if (!allowed && (fatal || agent.options.on_oom == OOM_ABORT_AT_LIMIT))
        abort_for(request->size, request->stack);
    return allowed;
}

void limits_failed(size_t size, const Stack *stack)
{
    if (agent.options.on_oom == OOM_ABORT)
        abort_for(size, stack);
}
