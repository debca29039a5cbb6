/* The agent's life: start-up, fork and exit. */
#include "agent/agent.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/single_threaded.h>

#include "agent/checker.h"
#include "agent/crash/crash.h"
#include "agent/intercept/next.h"
#include "agent/lock.h"
#include "agent/modules.h"
#include "agent/region.h"
#include "agent/report.h"
#include "agent/settings.h"
#include "agent/signals/signals.h"
#include "agent/threads.h"
#include "agent/uplink.h"
#include "base/system.h"

extern void _IO_list_lock(void), _IO_list_unlock(void), _IO_list_resetlock(void);

Agent agent;
Directory directory = {.magic = DIRECTORY_MAGIC, .self = &directory, .version = DIRECTORY_VERSION};
__thread Self self;

static bool holds_stream_list;

void agent_prepare(void)
{
    if (agent.prepared)
        return;
    agent.prepared = true;
    agent.pid = (int)SYSTEM_CALL(SYS_getpid);
    next_resolve_all();
    regions_init();
    modules_init();
    settings_read();
    settings_allow_attach();
    directory.thread_stacks = (char *)&self.stacks - (char *)__builtin_thread_pointer();
    if (checker)
        checker->prepare();
    uplink_join(agent.preload.channel);
    directory.ready = true;
}

bool agent_in_borrowed_process(void)
{
    return SYSTEM_CALL(SYS_getpid) != agent.pid;
}

/* fork takes the lock on the list of streams after this handler. A thread that holds that lock may be waiting, through
 * another, for the heap, so it has to be taken before the heap's. */
static void before_fork(void)
{
    bool threaded = checker && !__libc_single_threaded;
    if (threaded)
        _IO_list_lock();
    locks_acquire_all();
    holds_stream_list = threaded;
}

static void after_fork_in_parent(void)
{
    bool threaded = holds_stream_list;
    locks_release_all();
    if (threaded)
        _IO_list_unlock();
}

static void after_fork_in_child(void)
{
    locks_release_all();
    if (holds_stream_list)
        _IO_list_resetlock();
    agent.pid = (int)SYSTEM_CALL(SYS_getpid);
    agent.forked = true;
    settings_allow_attach();
    threads_after_fork();
    signals_after_fork();
    report_after_fork();
    crash_after_fork();
    if (checker)
        checker->after_fork();
    uplink_count(COUNTER_PROCESSES, !directory.own_malloc);
}

/* After a crash the program's locks and heap are not to be trusted, and it should end as it meant to. */
int agent_finish(int status, Ending ending)
{
    return crash_report_if_handling() || !checker ? status : checker->finish(status, ending);
}

static void at_exit(int status, void *unused)
{
    (void)unused;
    if (!crash_report_if_handling())
        SYSTEM_CALL(SYS_exit_group, agent_finish(status, ENDING_WITH_FLUSH));
}

/* A program that is linked to the library for crashes may be run under the whole agent too. Then the lesser one stands
 * aside, but it may be the one that the loader initializes first. */
static int (*find_senior(void))(const char *)
{
    bool before_us = true;
    for (const LinkMap *map = dynamic_first(); map && !checker; map = map->l_next) {
        before_us &= map != dynamic_agent();
        const Elf64_Sym *configure = dynamic_find(map, CONFIGURE_FUNCTION);
        if (configure && (before_us || dynamic_find(map, POOL_FUNCTION)))
            return dynamic_address(map, configure);
    }
    return NULL;
}

/* The library is linked to be initialized first, so its fork handlers are the innermost and its exit handler the last.
 */
__attribute__((constructor)) static void start(void)
{
    static bool started;
    int (*senior)(const char *) = started ? NULL : find_senior();
    if (senior)
        senior(NULL);
    if (senior || started)
        return;
    started = true;
    agent_prepare();
    if (agent.options.skip) {
        checker->start();
        return;
    }
    threads_init();
    crash_init();
    if (checker)
        checker->start();
    signals_init();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    if (checker)
        on_exit(at_exit, NULL);
    uplink_count(COUNTER_PROCESSES, !directory.own_malloc);
}

EXPORT(int, inquest_crash_configure, const char *options)
{
    int (*senior)(const char *) = find_senior();
    if (senior)
        return senior(options);
    start();
    return !options || settings_add(options) ? 0 : -1;
}
