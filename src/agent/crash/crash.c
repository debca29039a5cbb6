#include "agent/crash/crash.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "agent/checker.h"
#include "agent/crash/attempt.h"
#include "agent/crash/facts.h"
#include "agent/lock.h"
#include "agent/output.h"
#include "agent/record_builder.h"
#include "agent/signals/halt.h"
#include "agent/signals/signals.h"
#include "agent/threads.h"
#include "agent/uplink.h"
#include "base/hash.h"
#include "base/system.h"

enum { NO_DEADLINE = 0, STEP_SECONDS = 3, LONG_STEP_SECONDS = 10, SPARE_DESCRIPTORS = 3 };

/* The thread that reports, from first to last. */
static _Atomic uint32_t reporter;
static bool reported;

static struct {
    Fault fault;
    bool dying;
    const HaltedThread *faulting; /* NULL: the calling thread */
    const HaltedThread *others;
    size_t missing;
    Record *record;
    TraceView trace;
    bool delivered;
    const HaltedThread *cursor; /* the thread at `cursor_index` */
    size_t cursor_index;
    RecordThread thread;
} crash;

void crash_init(void)
{
    facts_init();
}

/* A handler may fork to start a debugger. The fault is not that child's. */
void crash_after_fork(void)
{
    reporter = 0;
    reported = false;
    self.fault.number = 0;
    self.fault.open = false;
}

/* Only a process that is past using its descriptors gives some up. */
static void find_descriptors(void *unused)
{
    (void)unused;
    struct rlimit limit = {0};
    SYSTEM_CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    int probes[SPARE_DESCRIPTORS];
    for (size_t i = 0; i < SPARE_DESCRIPTORS; i++)
        probes[i] = system_open("/", O_PATH, 0);
    for (size_t i = 0; i < SPARE_DESCRIPTORS; i++)
        system_close(&probes[i]);
    if (probes[SPARE_DESCRIPTORS - 1] != -EMFILE)
        return;
    struct rlimit raised = {limit.rlim_cur + SPARE_DESCRIPTORS,
                            max_u64(limit.rlim_max, limit.rlim_cur + SPARE_DESCRIPTORS)};
    /* With a table of its own, no other thread can take what this one frees, or find it gone. */
    if (crash.dying)
        SYSTEM_CALL(SYS_unshare, CLONE_FILES);
    if (SYSTEM_CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, &raised, NULL) == 0 || !crash.dying)
        return;
    for (long fd = (long)limit.rlim_cur - 1, left = SPARE_DESCRIPTORS; fd > 2 && left > 0; fd--, left--)
        SYSTEM_CALL(SYS_close, fd);
}

static void halt(void *unused)
{
    (void)unused;
    if (!agent_in_borrowed_process())
        crash.missing = halt_others(&crash.others);
}

/* The fault that a thread is dealing with, or NULL. */
static const Fault *open_fault(const Self *thread, const ucontext_t *context)
{
    return thread->fault.number && walk_passes_signal(context, thread->fault.context) ? &thread->fault : NULL;
}

/* A handler that passes a fault on with kill() makes some other thread die of it. */
static void find_origin(void *unused)
{
    (void)unused;
    if (crash.fault.code != SI_USER || crash.fault.detail != agent.pid)
        return;
    for (const HaltedThread *thread = crash.others; thread && !crash.faulting; thread = thread->next) {
        const Fault *fault = open_fault(thread->self, thread->context);
        if (fault && fault->number == crash.fault.number) {
            crash.fault = *fault;
            crash.faulting = thread;
        }
    }
}

static void check_heap(void *unused)
{
    (void)unused;
    if (checker)
        checker->before_crash(crash.fault.context);
}

static void describe_signal(void *record)
{
    facts_of_signal(record, &crash.fault);
}

static void describe_mapping(void *record)
{
    facts_of_mapping(record);
}

static void describe_stack(void *argument)
{
    Record *record = argument;
    bool overflow = record->incident.kind == KIND_STACK_OVERFLOW;
    crash.trace = overflow ? trace_folded(crash.fault.context) : trace_of_thread(crash.fault.context);
    record_fill_stack(record, &record->stacks[ROLE_ACCESS], &crash.trace, overflow ? MAX_FRAMES : agent.options.frames);
    record->identity =
        hash_word(record->incident.kind << 8 | record->incident.signal, trace_hash(&crash.trace, SITE_FRAMES));
}

static void describe_abort(void *record)
{
    if (!crash.faulting)
        facts_of_abort(record, &crash.trace);
}

static void note_registers(const ucontext_t *context)
{
    Registers registers = registers_from_context(context);
    static_assert(sizeof registers.values == sizeof crash.thread.registers, "a record has them all");
    memcpy(crash.thread.registers, registers.values, sizeof registers.values);
}

/* One that has crashed too is shown where it did. */
static void describe_halted(void *argument)
{
    const HaltedThread *thread = argument;
    crash.thread.stack.tid = thread->tid;
    memcpy(crash.thread.stack.thread_name, thread->name, THREAD_NAME_BYTES);
    const Fault *fault = open_fault(thread->self, thread->context);
    const ucontext_t *context = fault ? fault->context : thread->context;
    note_registers(context);
    TraceView trace = trace_of_thread(context);
    record_fill_stack(crash.record, &crash.thread.stack, &trace, agent.options.frames);
}

static const HaltedThread *next_other(const HaltedThread *thread)
{
    thread = thread ? thread->next : crash.others;
    return thread && thread == crash.faulting ? thread->next : thread;
}

/* Each is unwound when it is written, so that any number of threads fit in fixed buffers. */
static const RecordThread *thread_at(const Record *record, size_t index)
{
    if (index == 0) {
        crash.thread.stack = record->stacks[ROLE_ACCESS];
        note_registers(crash.fault.context);
        return &crash.thread;
    }
    if (index < crash.cursor_index)
        crash.cursor_index = 0;
    for (; crash.cursor_index < index; crash.cursor_index++)
        crash.cursor = next_other(crash.cursor_index ? crash.cursor : NULL);
    crash.thread.stack.count = 0;
    if (!attempt(describe_halted, (void *)crash.cursor, STEP_SECONDS))
        crash.thread.stack.end = STACK_CUT;
    return &crash.thread;
}

static void list_threads(void *argument)
{
    Record *record = argument;
    size_t count = 1;
    for (const HaltedThread *thread = next_other(NULL); thread; thread = next_other(thread))
        count++;
    record->thread = thread_at;
    record->thread_count = count;
    record->missing_threads = crash.missing == HALT_UNKNOWN ? 0 : crash.missing + (crash.faulting != NULL);
}

/* Without the other threads, which its reader can see for itself. */
static void publish(void *argument)
{
    Record *record = argument;
    record->thread = thread_at;
    record->thread_count = 1;
    output_publish(record);
}

static Record *begin_crash_record(void)
{
    Record *record = record_begin(RECORD_FINDING, modules_program_path());
    record->incident = (Incident){.kind = KIND_CRASH, .signal = crash.fault.number};
    RecordStack *stack = &record->stacks[ROLE_ACCESS];
    stack->present = true;
    stack->count = 0;
    stack->end = STACK_CUT;
    threads_describe_self(&stack->tid, stack->thread_name);
    if (crash.faulting) {
        stack->tid = crash.faulting->tid;
        memcpy(stack->thread_name, crash.faulting->name, THREAD_NAME_BYTES);
    }
    return record;
}

static void send_to_launcher(void *record)
{
    Reply reply;
    crash.delivered = uplink_ask(record, &reply);
}

static void keep(void *record)
{
    output_keep(record);
}

static void print(void *record)
{
    output_console(record);
}

static void conclude(void *unused)
{
    (void)unused;
    report_conclude(0, false);
}

/* The log comes before the record, since a disk is likelier to stall. */
static void make_report(void)
{
    attempt(find_descriptors, NULL, STEP_SECONDS);
    attempt(halt, NULL, STEP_SECONDS);
    attempt(find_origin, NULL, STEP_SECONDS);
    attempt(check_heap, NULL, uplink_is_slow() ? NO_DEADLINE : LONG_STEP_SECONDS);
    Record *record = crash.record = begin_crash_record();
    void (*const steps[])(void *) = {describe_signal,  describe_stack, describe_abort,
                                     describe_mapping, publish,        list_threads};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        attempt(steps[i], record, STEP_SECONDS);
    attempt(send_to_launcher, record, uplink_is_slow() ? NO_DEADLINE : LONG_STEP_SECONDS);
    if (!crash.delivered && !attempt(print, record, STEP_SECONDS) && record->thread_count > 1) {
        size_t count = record->thread_count;
        record->thread_count = 1;
        attempt(print, record, STEP_SECONDS);
        record->thread_count = count;
    }
    if (!crash.delivered)
        attempt(keep, record, LONG_STEP_SECONDS);
    attempt(conclude, NULL, STEP_SECONDS);
}

/* A child of vfork shares these variables with a parent that lives on. */
static void report_once(const Fault *fault, bool dying)
{
    uint64_t mask = masks_enter_agent();
    uint32_t tid = (uint32_t)SYSTEM_CALL(SYS_gettid), holder = 0;
    while (!atomic_compare_exchange_strong(&reporter, &holder, tid) && holder != tid) {
        futex_wait(&reporter, holder, -1);
        holder = 0;
    }
    bool borrowed = agent_in_borrowed_process();
    if (holder != tid && !reported) {
        report_seize();
        self.ignores_locks = true;
        modules_forget_unwatched();
        crash.fault = *fault;
        crash.dying = dying;
        crash.faulting = crash.others = NULL;
        crash.missing = crash.cursor_index = 0;
        crash.delivered = false;
        agent.crashing = true;
        attempts_run(make_report, dying && !uplink_is_slow());
        agent.crashing = self.ignores_locks = false;
        reported = !borrowed;
        if (borrowed)
            output_publish(NULL);
        if (!dying || borrowed) {
            report_release();
            halt_release();
        }
    }
    if (!dying || borrowed) {
        reporter = 0;
        futex_wake(&reporter, INT_MAX);
    }
    if (!dying) /* or else no signal that has come meanwhile may be the one that it dies of */
        masks_leave_agent(mask);
}

void crash_report(int number, const siginfo_t *info, const ucontext_t *context)
{
    Fault fault = signals_describe(number, info, context);
    const Fault *earlier = open_fault(&self, context);
    /* A signal that a handler raised while it was blocked arrives just where the fault was. */
    bool raised_again =
        fault.code <= 0 && self.fault.number == number && self.fault.pc == fault.pc && self.fault.sp == fault.sp;
    if (earlier || raised_again)
        fault = self.fault;
    fault.context = earlier ? earlier->context : context;
    if (!earlier) /* for the thread that reports, if that is another */
        self.fault = fault;
    report_once(&fault, true);
}

bool crash_report_if_handling(void)
{
    if (open_fault(&self, NULL))
        report_once(&self.fault, false);
    else if (reporter &&
             reporter != (uint32_t)SYSTEM_CALL(SYS_gettid)) /* it must die by the signal, not by this exit */
        for (uint32_t holder; (holder = reporter);)
            futex_wait(&reporter, holder, -1);
    return reported;
}
