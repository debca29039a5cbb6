#include "base/cgroup.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/system.h"
#include "base/text.h"

enum { PATH_BYTES = 512, OURSELVES = 0 };

/* Goes up from a process's group, as a limit anywhere on the way applies. A container sees its own as the root. */
typedef struct {
    const char *controller;
    bool is_old;      /* version 1, where each controller has a tree of its own */
    const char *path; /* within `line` */
    size_t length;    /* of the part of that which names the current group */
    char line[PATH_BYTES];
} Ascent;

/* "4:cpu,cpuacct:/PATH" */
static bool names_controller(const char *line, const char *controller)
{
    for (const char *at = strchr(line, ':'); at; at = *at == ',' ? at : NULL) {
        const char *rest = text_after(++at, controller);
        if (rest && (*rest == ',' || *rest == ':'))
            return true;
        at += strcspn(at, ",:");
    }
    return false;
}

/* The list may be long and the stack small, so it is read a line at a time. The line of version 2 is the last. */
static void ascent_init(Ascent *ascent, int pid, const char *controller)
{
    *ascent = (Ascent){.controller = controller};
    char *line = ascent->line;
    Writer writer = WRITER_OVER(ascent->line);
    if (pid == OURSELVES)
        writer_text(&writer, "/proc/self/cgroup");
    else
        writer_format(&writer, "/proc/%d/cgroup", pid);
    CLEANUP(system_close) int fd = system_open(line, O_RDONLY, 0);
    for (long at = 0, size; !ascent->path && (size = SYSTEM_CALL(SYS_pread64, fd, line, PATH_BYTES - 1, at)) > 0;) {
        line[size] = '\0';
        size_t length = strcspn(line, "\n");
        line[length] = '\0';
        at += (long)length + 1;
        ascent->is_old = names_controller(line, controller);
        ascent->path = ascent->is_old || text_after(line, "0::") ? strchr(line, '/') : NULL;
    }
    ascent->length = ascent->path ? strlen(ascent->path) + 1 : 0;
}

static bool ascent_next(Ascent *ascent)
{
    while (ascent->length > 0)
        if (ascent->path[--ascent->length] == '/' || !ascent->path[ascent->length])
            return true;
    return false;
}

/* The number after `key` in a file of the current group. `text` is room to read the file into. */
static bool read_after(const Ascent *ascent, const char *file, const char *key, char *text, size_t capacity,
                       uint64_t *number)
{
    char path[PATH_BYTES];
    Writer writer = WRITER_OVER(path);
    writer_format(&writer, "/sys/fs/cgroup/%s", ascent->is_old ? ascent->controller : "");
    writer_bytes(&writer, ascent->path, ascent->length);
    writer_format(&writer, "/%s", file);
    const char *found = system_read_file(path, text, capacity) > 0 ? strstr(text, key) : NULL;
    return found && text_number(found + strlen(key), 10, number);
}

static bool read_number(const Ascent *ascent, const char *file, uint64_t *number)
{
    char text[32];
    return read_after(ascent, file, "", text, sizeof text, number);
}

/* 0 if there is none. */
NOINLINE static uint64_t read_statistic(const Ascent *ascent, const char *file, const char *key)
{
    char text[4 * KIB];
    uint64_t number;
    return read_after(ascent, file, key, text, sizeof text, &number) ? number : 0;
}

typedef enum { LIMIT_ITSELF, LESS_USAGE, LESS_USAGE_BUT_CACHE } Measure;

static uint64_t room_under(MemoryLimit limit)
{
    return limit.bytes - min_u64(limit.bytes, limit.usage);
}

static MemoryLimit tightest_limit(int pid, Measure measure)
{
    MemoryLimit tightest = {UINT64_MAX, 0}, own = {0};
    Ascent ascent;
    for (ascent_init(&ascent, pid, "memory"); ascent_next(&ascent);) {
        if (!read_number(&ascent, ascent.is_old ? "memory.limit_in_bytes" : "memory.max", &own.bytes) ||
            (measure != LIMIT_ITSELF &&
             !read_number(&ascent, ascent.is_old ? "memory.usage_in_bytes" : "memory.current", &own.usage)))
            continue;
        const char *cache = ascent.is_old ? "\ntotal_inactive_file " : "\ninactive_file ";
        if (measure == LESS_USAGE_BUT_CACHE)
            own.usage -= min_u64(own.usage, read_statistic(&ascent, "memory.stat", cache));
        tightest = room_under(own) < room_under(tightest) ? own : tightest;
    }
    return tightest;
}

uint64_t memory_available_to(int pid)
{
    struct sysinfo machine = {0};
    SYSTEM_CALL(SYS_sysinfo, &machine);
    return min_u64(machine.totalram ? machine.totalram * machine.mem_unit : UINT64_MAX,
                   tightest_limit(pid, LIMIT_ITSELF).bytes);
}

uint64_t memory_available(void)
{
    return memory_available_to(OURSELVES);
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
    return min_u64(machine_headroom(), room_under(tightest_limit(OURSELVES, LESS_USAGE)));
}

uint64_t memory_headroom_of(int pid)
{
    return min_u64(machine_headroom(), room_under(tightest_limit(pid, LESS_USAGE_BUT_CACHE)));
}

/* Version 1 writes "no limit" as a number near 2^63. */
MemoryLimit memory_limit_of(int pid)
{
    MemoryLimit tightest = tightest_limit(pid, LESS_USAGE_BUT_CACHE);
    return tightest.bytes < INT64_MAX / 2 ? tightest : (MemoryLimit){0};
}

bool cgroup_throttled(int pid, uint64_t *nanoseconds)
{
    Ascent ascent;
    for (ascent_init(&ascent, pid, "cpu"); ascent_next(&ascent);) {
        if (read_statistic(&ascent, "cpu.stat", "nr_periods ") == 0)
            continue;
        *nanoseconds = read_statistic(&ascent, "cpu.stat", "throttled_time ") +
                       1000 * read_statistic(&ascent, "cpu.stat", "throttled_usec ");
        return true;
    }
    return false;
}

bool cgroup_tasks(int pid, uint64_t *count, uint64_t *limit)
{
    Ascent ascent;
    for (ascent_init(&ascent, pid, "pids"); ascent_next(&ascent);)
        if (read_number(&ascent, "pids.max", limit) && *limit > 0 && read_number(&ascent, "pids.current", count))
            return true;
    return false;
}
