/* The trials of what the kernel and the loader allow. */
#include "doctor/trial.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/lines.h"
#include "base/system.h"
#include "base/text.h"
#include "launch/run.h"
#include "target/stop.h"

static void ignore_finding(const Finding *finding, void *context)
{
    (void)finding, (void)context;
}

static void ignore_message(const char *text, void *context)
{
    (void)text, (void)context;
}

void try_agent(void)
{
    const char *cure = "install inquest again, on a file system that is not mounted noexec";
    Options options = options_default();
    RunResult result;
    Error *error = launch_run(&options, (char *[]){"/bin/sh", "-c", "x=$0", NULL},
                              &(RunObserver){ignore_finding, ignore_message, NULL, NULL}, &result);
    if (error)
        lacks(cure, "%s", error->message);
    if (result.unchecked.count > 0)
        lacks(result.unchecked.items->obstacle == OBSTACLE_AGENT_NOT_LOADED ? cure
                                                                            : "try 'inquest run' on your own program",
              "%s", result.unchecked.items->message);
    if (result.program_status != 0)
        lacks("run 'inquest run -- /bin/sh -c :' to see why", "/bin/sh ended with status %d under the agent",
              result.program_status);
    works("/bin/sh ran under it");
}

void try_guard_regions(void)
{
    if (guard_regions_work())
        works("guard pages take no mappings, so any number of blocks can have one");
    char limit[32] = "";
    system_read_file("/proc/sys/vm/max_map_count", limit, sizeof limit);
    lacks("use Linux 6.13 or later; until then a larger vm.max_map_count allows more guards",
          "guard pages are made with mprotect, within a share of vm.max_map_count (%s)", trim(limit));
}

static Error *do_nothing(Stop *stop, const ThreadList *threads, void *context)
{
    (void)stop, (void)threads, (void)context;
    return NULL;
}

void try_ptrace(void)
{
    static const char mark[] = "inquest";
    char copy[sizeof mark] = "";
    Target *target;
    Error *error = target_open_process(trial_bystander(), &target);
    if (error || (error = target_while_stopped(target, do_nothing, NULL, &(uint64_t){0})))
        lacks("run inquest as root or with CAP_SYS_PTRACE, or start the program with 'inquest catch --allow-attach'",
              "%s", error->message);
    if (target_read(target, (Address)mark, copy, sizeof copy) != sizeof copy || !text_equal(copy, mark))
        lacks("allow process_vm_readv in the seccomp profile", "another process's memory cannot be read");
    works("stopped and read a process that is not its child; %s",
          geteuid() == 0 ? "it ran as root" : "other users' need root");
}

static void remove_folder(const char *path)
{
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
    rmdir(path);
}

static bool crash_leaves_core(void)
{
    const char *parent = getenv("TMPDIR");
    AUTO_FREE char *folder = format_text("%s/inquest-XXXXXX", parent && *parent ? parent : "/tmp");
    if (!mkdtemp(folder))
        lacks("set TMPDIR to a folder that can be written", "it could not be tried, as %s cannot be made", folder);
    int child = fork(), status = 0;
    if (child == 0 && chdir(folder) == 0)
        execl("/bin/sh", "sh", "-c", "kill -ABRT $$", NULL);
    if (child == 0)
        _exit(EXIT_FAILURE);
    bool dumped = child > 0 && waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WCOREDUMP(status);
    remove_folder(folder);
    return dumped;
}

/* A crash is staged only where its core can be taken away again. */
void try_cores(void)
{
    char text[PATH_MAX] = "";
    system_read_file("/proc/sys/kernel/core_pattern", text, sizeof text);
    char *pattern = trim(text), *slash = strrchr(pattern, '/');
    const char *other_way = "use 'inquest catch --dump' or 'inquest dump --on crash', which need no kernel setting";
    if (*pattern == '|' || *pattern == '@')
        works("the kernel hands cores to %.*s; not tried, as that would file a crash", (int)strcspn(pattern + 1, " "),
              pattern + 1);
    if (system_limit(RLIMIT_CORE) == 0)
        lacks("run 'ulimit -c unlimited' first, or set LimitCORE=infinity in the unit; or use 'inquest catch --dump'",
              "a crash leaves no core, as the limit on their size is 0");
    if (slash) {
        AUTO_FREE char *folder = copy_text_prefix(pattern, (size_t)(slash + 1 - pattern));
        if (!strchr(folder, '%') && access(folder, W_OK) != 0)
            lacks(other_way, "cores go to %s, but this user cannot write there", pattern);
        works("cores go to %s; not tried, as that would leave one", pattern);
    }
    if (!crash_leaves_core())
        lacks(other_way, "a crash left no core, with the pattern '%s'", pattern);
    works("a crash left a core in its working directory, by the pattern '%s'", pattern);
}
