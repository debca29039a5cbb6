#include "base/cgroup.h"

#include <string.h>
#include <sys/sysinfo.h>

#include "base/system.h"
#include "base/text.h"

enum { CGROUP_TEXT_BYTES = 512 };

typedef struct {
    const char *mount;
    const char *limit;
    const char *usage;
} Hierarchy;

static bool read_number(const Hierarchy *hierarchy, const char *group, size_t length, const char *file,
                        uint64_t *number)
{
    char path[CGROUP_TEXT_BYTES], text[32];
    Writer writer = WRITER_OVER(path);
    writer_text(&writer, hierarchy->mount);
    writer_bytes(&writer, group, length);
    writer_format(&writer, "/%s", file);
    return system_read_file(path, text, sizeof text) > 0 && text_number(text, 10, number);
}

/* A limit anywhere on the way up applies. A container sees its own cgroup as the root. */
static uint64_t lowest_limit(const char *list, bool less_usage)
{
    static const Hierarchy old = {"/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes"},
                           unified = {"/sys/fs/cgroup", "memory.max", "memory.current"};
    char groups[2 * CGROUP_TEXT_BYTES] = "\n";
    system_read_file(list, groups + 1, sizeof groups - 1);
    const Hierarchy *hierarchy = strstr(groups, ":memory:") ? &old : &unified;
    const char *group = strstr(groups, hierarchy == &old ? ":memory:" : "\n0::");
    uint64_t lowest = UINT64_MAX, limit, usage = 0;
    if (!group)
        return lowest;
    group += strcspn(group, "/");
    for (size_t length = strcspn(group, "\n") + 1; length-- > 0;)
        if ((group[length] == '/' || group[length] == '\n') &&
            read_number(hierarchy, group, length, hierarchy->limit, &limit) &&
            (!less_usage || read_number(hierarchy, group, length, hierarchy->usage, &usage)))
            lowest = min_u64(lowest, limit - min_u64(limit, usage));
    return lowest;
}

static uint64_t available_by(const char *list)
{
    struct sysinfo machine = {0};
    SYSTEM_CALL(SYS_sysinfo, &machine);
    return min_u64(machine.totalram ? machine.totalram * machine.mem_unit : UINT64_MAX, lowest_limit(list, false));
}

uint64_t memory_available(void)
{
    return available_by("/proc/self/cgroup");
}

uint64_t memory_available_to(int pid)
{
    char path[32];
    Writer writer = WRITER_OVER(path);
    writer_format(&writer, "/proc/%d/cgroup", pid);
    return available_by(path);
}

uint64_t memory_headroom(void)
{
    char text[256];
    system_read_file("/proc/meminfo", text, sizeof text);
    const char *line = strstr(text, "MemAvailable:");
    uint64_t kibibytes = 0;
    if (line)
        text_number(line + strcspn(line, "0123456789"), 10, &kibibytes);
    return min_u64(kibibytes * KIB, lowest_limit("/proc/self/cgroup", true));
}
