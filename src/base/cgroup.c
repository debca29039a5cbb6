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
    const char *cache; /* a line of memory.stat */
} Hierarchy;

typedef enum { LIMIT_ITSELF, LESS_USAGE, LESS_USAGE_BUT_CACHE } Measure;

static bool read_file(const Hierarchy *hierarchy, const char *group, size_t length, const char *file, char *text,
                      size_t capacity)
{
    char path[CGROUP_TEXT_BYTES];
    Writer writer = WRITER_OVER(path);
    writer_text(&writer, hierarchy->mount);
    writer_bytes(&writer, group, length);
    writer_format(&writer, "/%s", file);
    return system_read_file(path, text, capacity) > 0;
}

static bool read_number(const Hierarchy *hierarchy, const char *group, size_t length, const char *file,
                        uint64_t *number)
{
    char text[32];
    return read_file(hierarchy, group, length, file, text, sizeof text) && text_number(text, 10, number);
}

NOINLINE static uint64_t read_cache(const Hierarchy *hierarchy, const char *group, size_t length)
{
    char text[4 * KIB];
    const char *line =
        read_file(hierarchy, group, length, "memory.stat", text, sizeof text) ? strstr(text, hierarchy->cache) : NULL;
    uint64_t bytes;
    return line && text_number(line + strlen(hierarchy->cache), 10, &bytes) ? bytes : 0;
}

/* A limit anywhere on the way up applies. A container sees its own cgroup as the root. */
static uint64_t lowest_limit_with(const char *list, Measure measure, MemoryLimit *tightest)
{
    static const Hierarchy old = {"/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
                                  "\ntotal_inactive_file "},
                           unified = {"/sys/fs/cgroup", "memory.max", "memory.current", "\ninactive_file "};
    char groups[2 * CGROUP_TEXT_BYTES] = "\n";
    system_read_file(list, groups + 1, sizeof groups - 1);
    const Hierarchy *hierarchy = strstr(groups, ":memory:") ? &old : &unified;
    const char *group = strstr(groups, hierarchy == &old ? ":memory:" : "\n0::");
    uint64_t lowest = UINT64_MAX, limit, usage = 0;
    if (!group)
        return lowest;
    group += strcspn(group, "/");
    for (size_t length = strcspn(group, "\n") + 1; length-- > 0;) {
        if ((group[length] != '/' && group[length] != '\n') ||
            !read_number(hierarchy, group, length, hierarchy->limit, &limit) ||
            (measure != LIMIT_ITSELF && !read_number(hierarchy, group, length, hierarchy->usage, &usage)))
            continue;
        if (measure == LESS_USAGE_BUT_CACHE)
            usage -= min_u64(usage, read_cache(hierarchy, group, length));
        if (limit - min_u64(limit, usage) < lowest)
            *tightest = (MemoryLimit){limit, usage};
        lowest = min_u64(lowest, limit - min_u64(limit, usage));
    }
    return lowest;
}

static uint64_t lowest_limit(const char *list, Measure measure)
{
    MemoryLimit tightest;
    return lowest_limit_with(list, measure, &tightest);
}

static uint64_t available_by(const char *list)
{
    struct sysinfo machine = {0};
    SYSTEM_CALL(SYS_sysinfo, &machine);
    return min_u64(machine.totalram ? machine.totalram * machine.mem_unit : UINT64_MAX,
                   lowest_limit(list, LIMIT_ITSELF));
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

static uint64_t machine_headroom(void)
{
    char text[256];
    system_read_file("/proc/meminfo", text, sizeof text);
    const char *line = strstr(text, "MemAvailable:");
    uint64_t kibibytes = 0;
    if (line)
        text_number(line + strcspn(line, "0123456789"), 10, &kibibytes);
    return kibibytes * KIB;
}

uint64_t memory_headroom(void)
{
    return min_u64(machine_headroom(), lowest_limit("/proc/self/cgroup", LESS_USAGE));
}

uint64_t memory_headroom_of(int pid)
{
    char path[32];
    Writer writer = WRITER_OVER(path);
    writer_format(&writer, "/proc/%d/cgroup", pid);
    return min_u64(machine_headroom(), lowest_limit(path, LESS_USAGE_BUT_CACHE));
}

/* The old hierarchy writes "no limit" as a number near 2^63. */
MemoryLimit memory_limit_of(int pid)
{
    char path[32];
    Writer writer = WRITER_OVER(path);
    writer_format(&writer, "/proc/%d/cgroup", pid);
    MemoryLimit tightest = {0};
    lowest_limit_with(path, LESS_USAGE_BUT_CACHE, &tightest);
    return tightest.bytes < INT64_MAX / 2 ? tightest : (MemoryLimit){0};
}
