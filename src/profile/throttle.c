#include "profile/throttle.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/system.h"

static uint64_t number_after(const char *text, const char *key)
{
    const char *line = strstr(text, key);
    return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

bool throttled_time(int pid, uint64_t *nanoseconds)
{
    AUTO_FREE char *list = format_text("/proc/%d/cgroup", pid);
    char groups[4 * KIB] = "\n", text[KIB];
    system_read_file(list, groups + 1, sizeof groups - 1);
    const char *old = strstr(groups, ":cpu,") ? strstr(groups, ":cpu,") : strstr(groups, ":cpu:"),
               *group = old ? old : strstr(groups, "\n0::");
    group = group ? group + strcspn(group, "/") : "";
    for (size_t length = strcspn(group, "\n") + 1; length-- > 0;) {
        if (group[length] != '/' && group[length] != '\n')
            continue;
        AUTO_FREE char *path = format_text("/sys/fs/cgroup%s%.*s/cpu.stat", old ? "/cpu" : "", (int)length, group);
        if (system_read_file(path, text, sizeof text) > 0 && number_after(text, "nr_periods ") > 0) {
            *nanoseconds = number_after(text, "throttled_time ") + 1000 * number_after(text, "throttled_usec ");
            return true;
        }
    }
    return false;
}
