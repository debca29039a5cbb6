#include "target/processes.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "layout/environment.h"
#include "target/proc.h"
#include "target/target.h"

enum { MAX_COMMAND_BYTES = 4 * KIB, NAMED_CANDIDATES = 8 };

/* Returns the length. The words end with NULs. */
static size_t read_command(int pid, char words[MAX_COMMAND_BYTES])
{
    AUTO_FREE char *path = format_text("/proc/%d/cmdline", proc_live_thread(pid));
    long length = system_read_file(path, words, MAX_COMMAND_BYTES);
    return length > 0 ? (size_t)length : 0;
}

static char *command_of(int pid)
{
    char words[MAX_COMMAND_BYTES];
    size_t length = read_command(pid, words);
    while (length > 0 && !words[length - 1])
        length--;
    for (size_t i = 0; i < length; i++)
        words[i] = (char)(words[i] ? words[i] : ' ');
    return copy_text(words);
}

static bool describe(int pid, Process *process)
{
    CLEANUP(target_close) Target *target;
    CLEANUP(mappings_deinit) MappingList mappings = {0};
    Error *error = target_open_process(pid, &target);
    if (error || (error = target_mappings(target, &mappings))) {
        error_destroy(error);
        return false;
    }
    long uid = proc_status_number(pid, "Uid");
    const struct passwd *user = getpwuid((uid_t)uid);
    *process = (Process){.pid = pid,
                         .threads = proc_status_number(pid, "Threads"),
                         .user = user ? copy_text(user->pw_name) : format_text("%ld", uid),
                         .name = proc_status(pid, "Name"),
                         .command = command_of(pid)};
    VECTOR_EACH (mapping, &mappings) {
        const char *file = mapping->executable ? path_basename(mapping->path) : "";
        process->dotnet |= text_after(file, "libcoreclr.so") != NULL;
        process->agent = max_u64(process->agent, text_after(file, AGENT_FILE_NAME)         ? AGENT_HEAP
                                                 : text_after(file, CRASH_AGENT_FILE_NAME) ? AGENT_CRASH
                                                                                           : AGENT_NONE);
    }
    return true;
}

ProcessList processes_list(void)
{
    ProcessList processes = {0};
    IdList ids = proc_processes();
    Process process;
    VECTOR_EACH (pid, &ids)
        if (*pid != getpid() && describe(*pid, &process))
            *VECTOR_ADD(&processes) = process;
    free(ids.items);
    return processes;
}

static bool is_called(int pid, const char *name)
{
    char words[MAX_COMMAND_BYTES];
    AUTO_FREE char *own = proc_status(pid, "Name");
    return (own && text_equal(own, name)) || (read_command(pid, words) > 0 && text_equal(path_basename(words), name));
}

Error *processes_find(const char *name, int *pid)
{
    char candidates[128];
    Writer writer = WRITER_OVER(candidates);
    size_t count = 0;
    IdList ids = proc_processes();
    VECTOR_EACH (id, &ids) {
        if (*id == getpid() || !is_called(*id, name) || (!proc_is_alive(*id) && proc_status_number(*id, "Threads") < 2))
            continue;
        *pid = *id;
        if (count++ < NAMED_CANDIDATES)
            writer_format(&writer, "%s%d", count > 1 ? ", " : "", *id);
    }
    free(ids.items);
    return count == 1   ? NULL
           : count == 0 ? error_create(0, "no process is called '%s'; 'inquest ps' lists them", name)
                        : error_create(0, "%zu processes are called '%s' (%s%s); give the process ID of one", count,
                                       name, candidates, count > NAMED_CANDIDATES ? ", ..." : "");
}
