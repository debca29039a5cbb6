#include "agent/heap/limits.h"

#include <string.h>
#include <sys/sysinfo.h>

#include "agent/agent.h"
#include "agent/heap/heap.h"
#include "agent/leaks/leaks.h"
#include "agent/report.h"
#include "base/system.h"
#include "base/text.h"

enum { CGROUP_TEXT_BYTES = 512 };

static uint64_t max_heap;
static _Atomic uint64_t allocations;

/* A limit anywhere on the way up applies. A container sees its own cgroup as the root. */
static uint64_t lowest_limit(const char *mount, const char *group, const char *file)
{
    uint64_t lowest = UINT64_MAX;
    for (size_t length = strcspn(group, "\n");; length--) {
        if (length == 0 || group[length] == '/' || group[length] == '\n') {
            char path[CGROUP_TEXT_BYTES], text[32];
            Writer writer = WRITER_OVER(path);
            writer_text(&writer, mount);
            writer_bytes(&writer, group, length);
            writer_format(&writer, "/%s", file);
            uint64_t limit;
            if (system_read_file(path, text, sizeof text) > 0 && text_number(text, 10, &limit))
                lowest = min_u64(lowest, limit);
        }
        if (length == 0)
            return lowest;
    }
}

uint64_t memory_available(void)
{
    struct sysinfo machine = {0};
    SYSTEM_CALL(SYS_sysinfo, &machine);
    uint64_t bytes = machine.totalram ? machine.totalram * machine.mem_unit : UINT64_MAX;
    char groups[2 * CGROUP_TEXT_BYTES];
    system_read_file("/proc/self/cgroup", groups, sizeof groups);
    const char *old = strstr(groups, ":memory:"),
               *unified = text_after(groups, "0::") ? groups : strstr(groups, "\n0::");
    if (old)
        return min_u64(bytes, lowest_limit("/sys/fs/cgroup/memory", strchr(old + 1, ':') + 1, "memory.limit_in_bytes"));
    return unified ? min_u64(bytes, lowest_limit("/sys/fs/cgroup", strstr(unified, "::") + 2, "memory.max")) : bytes;
}

void limits_init(void)
{
    uint64_t asked = agent.options.max_heap;
    max_heap = asked & PERCENTAGE ? memory_available() / 100 * (asked & ~PERCENTAGE) : asked;
}

bool limits_apply(void)
{
    return max_heap || agent.options.max_request || agent.options.fail_alloc;
}

bool limits_allow(size_t size, size_t replaced, Family family)
{
    if (agent.options.fail_alloc && (self.refuse_retry || ++allocations == agent.options.fail_alloc)) {
        self.refuse_retry = family != FAMILY_MALLOC;
        return false;
    }
    if (agent.options.max_request && size > agent.options.max_request)
        return false;
    return !max_heap || size <= replaced || size - replaced <= max_heap - min_u64(max_heap, heap_totals().live_bytes);
}

void limits_failed(size_t size, const Stack *stack)
{
    if (agent.options.on_oom != OOM_ABORT)
        return;
    Report report = {.incident = {.kind = KIND_OUT_OF_MEMORY, .noticed = NOTICED_IN_CALL, .length = size},
                     .access = stack};
    report.incident.leak.bytes = heap_totals().live_bytes;
    if (!report_finding(&report))
        return;
    leaks_report_holders();
    report_die();
}
