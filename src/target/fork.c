#include "target/fork.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/procfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/system.h"
#include "target/proc.h"

enum { MAX_REAPING_STOPS = 10 };

#define REFUSAL "cannot use --fork on process %d: "

static uint64_t status_bytes(int id, const char *key)
{
    long kibibytes = proc_status_number(id, key);
    return kibibytes > 0 ? (uint64_t)kibibytes * KIB : 0;
}

static uint64_t namespace_of(int tid, const char *kind)
{
    AUTO_FREE char *path = format_text("/proc/%d/ns/%s", tid, kind);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* The end of a PID namespace's first process closes it for good. */
static Error *check_thread(int pid, int tid)
{
    if (proc_status_number(tid, "Seccomp") > 0)
        return error_create(0, REFUSAL "it has a seccomp filter, which could kill it for the call; leave out --fork",
                            pid);
    if (namespace_of(tid, "pid") != namespace_of(tid, "pid_for_children"))
        return error_create(0, REFUSAL "its children go into another PID namespace; leave out --fork", pid);
    return NULL;
}

Error *fork_check(int pid, uint64_t own_bytes)
{
    int tid = proc_live_thread(pid);
    uint64_t needed = status_bytes(tid, "RssAnon") + status_bytes(tid, "VmPTE") + own_bytes;
    uint64_t room = memory_headroom_of(tid);
    if (needed <= room && own_bytes > 0) {
        needed = own_bytes;
        room = memory_headroom_of(getpid());
    }
    if (needed > room)
        return error_create(
            0,
            REFUSAL
            "the copy may come to take %lu MB, and the machine or its cgroup has %lu MB to spare; leave out --fork",
            pid, needed / MIB, room / MIB);
    return check_thread(pid, tid);
}

/* A clone with no signal for its end is also hidden from an ordinary wait. */
Error *fork_create(const CallSite *site, Fork *fork)
{
    int pid = target_pid(site->tracer->target);
    Injected done = {0};
    Error *error = check_thread(pid, site->thread->tid);
    if (!error)
        error = inject_call(site, &(Call){SYS_clone, {CLONE_FILES}}, &done);
    *fork = (Fork){.pid = done.child, .inner_pid = done.result};
    if (error || !done.child)
        return error ? error : error_create((int)-done.result, REFUSAL "it could not make a child", pid);
    if ((error = target_open_process(done.child, &fork->target)))
        return error;
    CLEANUP(system_close) int score = target_open_file(fork->target, "oom_score_adj", O_WRONLY);
    int code = score < 0 ? -score : -system_write_all(score, "1000", 4);
    return code ? error_create(code, REFUSAL "its child cannot be made the first for the OOM killer", pid) : NULL;
}

bool fork_is_whole(const Fork *fork)
{
    elf_gregset_t registers;
    return thread_save(fork->pid, registers);
}

/* Freeing its memory takes a while. */
static void await_end(void *fork)
{
    for (long nap = 0; proc_is_alive(((const Fork *)fork)->pid);)
        tracee_nap(&nap);
}

typedef struct {
    Tracer *tracer;
    const Fork *fork;
    bool tried;
} Reaping;

/* The child has ended, so the call gives its ID or an error. */
static Error *reap_while_stopped(Stop *stop, const ThreadList *threads, void *context)
{
    Reaping *reaping = context;
    Tracee *thread = stop_lend_thread(stop);
    if (!thread)
        return NULL;
    reaping->tried = true;
    CLEANUP(mappings_deinit) MappingList mappings;
    Error *error = target_mappings(reaping->tracer->target, &mappings);
    if (error || (error = check_thread(target_pid(reaping->tracer->target), thread->tid)))
        return error;
    Call reap = {SYS_wait4, {(uint64_t)reaping->fork->inner_pid, 0, (uint32_t)__WCLONE}};
    return inject_call(&(CallSite){reaping->tracer, threads, &mappings, thread}, &reap, &(Injected){0});
}

/* If that cannot be done, what is left is a zombie without memory, until the process ends. */
uint64_t fork_destroy(Tracer *tracer, Fork *fork)
{
    target_close(&fork->target);
    if (!fork->pid)
        return 0;
    ptrace(PTRACE_CONT, fork->pid, NULL, NULL);
    tracer_meanwhile(tracer, await_end, fork);
    tracee_peek(0, fork->pid);
    Reaping reaping = {tracer, fork, false};
    uint64_t total = 0, pause;
    for (int i = 0;
         i < MAX_REAPING_STOPS && !reaping.tried && proc_status_number(fork->pid, "PPid") == target_pid(tracer->target);
         i++) {
        Error *error = tracer_while_stopped(tracer, reap_while_stopped, &reaping, &pause);
        reaping.tried |= error != NULL;
        error_destroy(error);
        total += pause;
    }
    return total;
}
