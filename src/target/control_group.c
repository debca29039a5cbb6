#include "target/control_group.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/system.h"

enum { FILE_BYTES = KIB };

static uint64_t number_after(const char *text, const char *key)
{
    const char *line = strstr(text, key);
    return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

/* Goes up from the process's group until `file` has a number after `key`. Returns that group's folder, or NULL. */
static char *find_limit(int pid, const char *controller, const char *file, const char *key, char text[FILE_BYTES])
{
    AUTO_FREE char *list = format_text("/proc/%d/cgroup", pid), *alone = format_text(":%s:", controller),
                   *first = format_text(":%s,", controller);
    char groups[4 * KIB] = "\n";
    system_read_file(list, groups + 1, sizeof groups - 1);
    const char *old = strstr(groups, first) ? strstr(groups, first) : strstr(groups, alone),
               *group = old ? old : strstr(groups, "\n0::");
    group = group ? group + strcspn(group, "/") : "";
    for (size_t length = strcspn(group, "\n") + 1; length-- > 0;) {
        if (group[length] != '/' && group[length] != '\n')
            continue;
        AUTO_FREE char *folder = format_text("/sys/fs/cgroup/%s%.*s", old ? controller : "", (int)length, group),
                       *path = format_text("%s/%s", folder, file);
        if (system_read_file(path, text, FILE_BYTES) > 0 && number_after(text, key) > 0)
            return copy_text(folder);
    }
    return NULL;
}

bool cgroup_throttled(int pid, uint64_t *nanoseconds)
{
    char text[FILE_BYTES] = "";
    AUTO_FREE char *folder = find_limit(pid, "cpu", "cpu.stat", "nr_periods ", text);
    *nanoseconds = number_after(text, "throttled_time ") + 1000 * number_after(text, "throttled_usec ");
    return folder != NULL;
}

bool cgroup_tasks(int pid, uint64_t *count, uint64_t *limit)
{
    char text[FILE_BYTES] = "";
    AUTO_FREE char *folder = find_limit(pid, "pids", "pids.max", "", text),
                   *path = folder ? format_text("%s/pids.current", folder) : NULL;
    *limit = number_after(text, "");
    *count = path && system_read_file(path, text, sizeof text) > 0 ? number_after(text, "") : 0;
    return folder != NULL;
}
