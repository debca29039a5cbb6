/* The agent's life: start-up, fork and exit. */
#include "agent/agent.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#include "agent/heap/heap.h"
#include "agent/heap/statistics.h"
#include "agent/intercept/next.h"
#include "agent/intercept/operators.h"
#include "agent/intercept/other_allocators.h"
#include "agent/leaks/leaks.h"
#include "agent/leaks/snapshots.h"
#include "agent/lock.h"
#include "agent/modules.h"
#include "agent/region.h"
#include "agent/report.h"
#include "agent/signals/signals.h"
#include "agent/stacks/depot.h"
#include "agent/threads.h"
#include "agent/uplink.h"
#include "base/escape.h"
#include "base/system.h"
#include "layout/guardrails.h"

extern void *__libc_stack_end;
extern void _IO_list_lock(void), _IO_list_unlock(void), _IO_list_resetlock(void);

Agent agent;
Directory directory = {.magic = DIRECTORY_MAGIC, .self = &directory, .version = DIRECTORY_VERSION};
__thread Self self;

/* Copies of what came from the environment, which a program may overwrite to set its title. */
static char settings[2 * MAX_OPTIONS_BYTES + 3 * PATH_MAX];

static bool holds_stream_list;

/* libc has not set `environ` yet when the agent starts. */
static char **initial_environment(void)
{
    char **argument = (char **)__libc_stack_end + 1;
    while (*argument++)
        continue;
    return environ ? environ : argument;
}

static char *keep(Writer *store, const char *text, bool as_absolute_path)
{
    if (!text)
        return NULL;
    writer_char(store, '\0');
    char *copy = store->data + store->length;
    if (as_absolute_path)
        system_absolute_path(store, text);
    else
        writer_text(store, text);
    return copy;
}

static _Noreturn void refuse_options(const char *source, const char *reason)
{
    char buffer[1024];
    Writer message = WRITER_OVER(buffer);
    writer_format(&message, "inquest: %s", source);
    escape_terminal(&message, reason);
    writer_char(&message, '\n');
    system_write_all(STDERR_FILENO, buffer, message.length);
    for (;;)
        SYSTEM_CALL(SYS_exit_group, STATUS_OWN_FAILURE);
}

static void read_settings(void)
{
    char **environment = initial_environment();
    Writer store = WRITER_OVER(settings);
    agent.preload.agent = modules_agent_path();
    agent.preload.channel = keep(&store, environment_get(environment, CHANNEL_VARIABLE), false);
    agent.preload.options = keep(&store, environment_get(environment, OPTIONS_VARIABLE), false);
    char *line = keep(&store, agent.preload.options, false);

    char reason[256];
    Writer error = WRITER_OVER(reason);
    agent.options = options_default();
    if (line && !store.overflowed && !options_parse_line(&agent.options, line, agent.preload.channel != NULL, &error))
        refuse_options(OPTIONS_VARIABLE ": ", reason);
    agent.options.log = keep(&store, agent.options.log, true);
    agent.options.out = keep(&store, agent.options.out, true);
    if (store.overflowed)
        refuse_options(OPTIONS_VARIABLE ": ", "longer than 32K");
}

/* Under a launcher, the file has been read and echoed there. */
static void apply_guardrails(void)
{
    static char letters[MAX_GUARDRAILS_BYTES], buffer[4 * MAX_GUARDRAILS_BYTES + 64];
    if (agent.preload.channel && !agent.options.guardrails)
        return;
    Writer message = WRITER_OVER(buffer);
    if (!guardrails_apply(&agent.options, letters, &message))
        refuse_options("", buffer);
    if (agent.preload.channel || !agent.options.letters.active)
        return;
    message = WRITER_OVER(buffer);
    writer_text(&message, "inquest: ");
    guardrails_echo(&message, &agent.options);
    writer_char(&message, '\n');
    system_write_all(STDERR_FILENO, buffer, message.length);
}

void agent_prepare(void)
{
    if (agent.prepared)
        return;
    agent.prepared = true;
    agent.pid = (int)SYSTEM_CALL(SYS_getpid);
    next_resolve_all();
    directory.own_malloc = !next_we_are_first("malloc");
    regions_init();
    modules_init();
    read_settings();
    apply_guardrails();
    directory.frames = agent.options.frames;
    directory.thread_stacks = (char *)&self.stacks - (char *)__builtin_thread_pointer();
    depot_init();
    heap_init();
    operators_init();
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
    bool threaded = !__libc_single_threaded;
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
    threads_after_fork();
    signals_after_fork();
    report_after_fork();
    heap_after_fork();
    snapshots_after_fork();
    uplink_count(COUNTER_PROCESSES, !directory.own_malloc);
}

int agent_finish(int status, Ending ending)
{
    static atomic_flag finished = ATOMIC_FLAG_INIT;
    heap_publish_counts();
    bool fatal = heap_sweep(NOTICED_AT_EXIT, NULL);
    if (ending == ENDING_WITH_FLUSH)
        fcloseall(); /* the very clean-up that exit would do next, while the threads that it may need still run */
    if (fatal && agent.options.die_by_signal)
        report_die();
    if (!atomic_flag_test_and_set(&finished)) { /* quick_exit's handlers may call _exit */
        snapshots_at_exit();
        if (agent.options.stats && !directory.own_malloc)
            statistics_report();
    }
    if (ending != ENDING_LATER && !fatal)
        leaks_check();
    return report_conclude(status, fatal);
}

static void at_exit(int status, void *unused)
{
    (void)unused;
    SYSTEM_CALL(SYS_exit_group, agent_finish(status, ENDING_WITH_FLUSH));
}

/* The library is linked to be initialized first, so its fork handlers are the innermost and its exit handler the last.
 */
__attribute__((constructor)) static void start(void)
{
    agent_prepare();
    threads_init();
    snapshots_init();
    signals_init();
    signals_claim_faults(heap_claim_fault, heap_before_crash);
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    on_exit(at_exit, NULL);

    uplink_count(COUNTER_PROCESSES, !directory.own_malloc);
    if (!directory.own_malloc)
        other_allocators_take_over();
    else if (dynamic_search(dynamic_first(), "__sanitizer_print_stack_trace", NULL))
        report_unchecked(modules_program_path(), OBSTACLE_SANITIZER);
    else
        report_unchecked(modules_program_path(), OBSTACLE_OWN_MALLOC);
}
