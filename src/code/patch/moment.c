#include "code/patch/moment.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/procfs.h>
#include <time.h>

#include "base/progress.h"
#include "base/system.h"
#include "target/write.h"
#include "values/datum.h"

enum { MAX_ATTEMPTS = 100, NAP_STEP_NANOSECONDS = 200 * 1000 };

Error *moment_check(const Subject *subject)
{
    if (!subject->target || !target_is_live(subject->target))
        return error_create(0, "only a live process can be changed");
    if (subject->is_still && !subject->stop)
        return error_create(0, "cannot change process %d while a debugger holds it; detach that first",
                            target_pid(subject->target));
    return NULL;
}

Error *moment_unfit(Error *reason)
{
    reason->code = EAGAIN;
    return reason;
}

typedef struct {
    SubjectWork *work;
    void *context;
} Attempt;

static Error *attempt(Subject *subject, void *context)
{
    const Attempt *wanted = context;
    Error *error = moment_check(subject);
    if (error)
        return error;
    moment_forget(subject);
    error = wanted->work(subject, wanted->context);
    moment_forget(subject);
    return error;
}

Error *moment_hold(Subject *subject, SubjectWork *work, void *context)
{
    for (long count = 1;; count++) {
        Error *error = subject_hold(subject, attempt, &(Attempt){work, context});
        if (!error || error->code != EAGAIN)
            return error;
        if (subject->is_still || count == MAX_ATTEMPTS || progress_is_cancelled()) {
            Error *last = error_create(0, "%s; nothing was changed; %s", error->message,
                                       subject->is_still ? "let the process run, and try again" : "try again later");
            error_destroy(error);
            return last;
        }
        error_destroy(error);
        nanosleep(&(struct timespec){.tv_nsec = count * NAP_STEP_NANOSECONDS}, NULL);
    }
}

void moment_forget(Subject *subject)
{
    subject->moment++;
    target_drop_copy(subject->target);
    if (subject->scene.runtime)
        runtime_forget(subject->scene.runtime);
    VECTOR_EACH (thread, &subject->threads)
        thread->is_unwound = false;
}

ThreadTrace thread_trace(Subject *subject, SubjectThread *thread)
{
    ThreadTrace trace = {.thread = thread};
    unwinder_trace(subject->scene.unwinder, thread->thread.registers, &trace.unwound, &trace.states);
    return trace;
}

void thread_trace_deinit(ThreadTrace *trace)
{
    free(trace->unwound.frames.items);
    free(trace->states.items);
}

/* A thread that is lent for a system call may be sent into a signal's handler first. */
static bool has_moved(const TargetThread *thread)
{
    elf_gregset_t saved;
    if (!thread_save(thread->tid, saved))
        return true;
    Registers now = thread_from_saved(thread->tid, saved).registers;
    return now.values[REGISTER_PC] != thread->registers.values[REGISTER_PC] ||
           now.values[REGISTER_SP] != thread->registers.values[REGISTER_SP];
}

Error *register_home_find(Subject *subject, const ThreadTrace *trace, size_t frame, unsigned number, RegisterHome *home)
{
    *home = (RegisterHome){trace->thread, number, 0};
    int tid = trace->thread->thread.tid;
    Address address;
    RegisterKeeping keeping =
        unwinder_find_register(subject->scene.unwinder, &trace->unwound, &trace->states, frame, number, &address);
    if (keeping == KEPT_NOWHERE)
        return error_create(0, "it is not known where thread %d keeps $%s of that frame", tid,
                            register_name_of(number));
    if (keeping == KEPT_IN_FLUX || has_moved(&trace->thread->thread))
        return moment_unfit(
            error_create(0, "thread %d is at this moment saving or restoring $%s", tid, register_name_of(number)));
    home->address = keeping == KEPT_IN_MEMORY ? address : 0;
    return NULL;
}

Error *register_home_write(Subject *subject, const RegisterHome *home, uint64_t value)
{
    TargetThread *thread = &home->thread->thread;
    if (home->address)
        return target_write(subject->target, &subject->scene.mappings, home->address, &value, sizeof value);
    if (!thread_change_register(thread->tid, home->number, value))
        return error_create(errno, "cannot change $%s of thread %d", register_name_of(home->number), thread->tid);
    register_set(&thread->registers, home->number, value);
    if (home->number == REGISTER_PC)
        thread->call.number = NO_CALL;
    return NULL;
}

char *describe_register_home(const RegisterHome *home)
{
    const char *name = register_name_of(home->number);
    return home->address
               ? format_text("$%s of thread %d, saved at 0x%lx", name, home->thread->thread.tid, home->address)
               : format_text("$%s of thread %d", name, home->thread->thread.tid);
}
