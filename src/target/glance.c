#include "target/glance.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "target/proc.h"

/* A thread stops only when it gets a processor. Asking several at once spares waiting for each in turn. */
enum { AT_ONCE = 32, PATIENCE_SECONDS = 2 };

typedef struct {
    const Target *target;
    const int *tids;
    size_t count;
    GlanceWork *work;
    void *context;
    size_t asked[AT_ONCE];
    size_t asked_count;
    _Atomic size_t next;
    Error *error;
    siginfo_t news; /* not on the tracer's stack, which cancellation abandons */
} Glance;

static void ask_more(Glance *glance)
{
    for (; glance->next < glance->count && glance->asked_count < AT_ONCE; glance->next++) {
        int tid = glance->tids[glance->next];
        int code = ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0 ? 0 : errno;
        if (!code && ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0)
            glance->asked[glance->asked_count++] = glance->next;
        else if (code && !glance->error && proc_is_alive(tid))
            glance->error = proc_explain_refusal(target_pid(glance->target), "stop process", code);
    }
}

static NOINLINE void serve(const Glance *glance, size_t index)
{
    int tid = glance->tids[index], status = glance->news.si_status;
    TargetThread thread;
    elf_gregset_t saved;
    if (thread_capture(tid, status == (PTRACE_EVENT_STOP << 8 | SIGTRAP), &thread) && thread_save(tid, saved))
        glance->work(glance->context, index, &thread, call_ending(glance->target, saved));
    ptrace(PTRACE_DETACH, tid, NULL, (long)(status >> 8 ? 0 : status));
}

/* A stop is only peeked at: once it was reaped, its signal would be lost if we died. */
static bool await_one(Glance *glance)
{
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    int result = waitid(P_ALL, 0, &glance->news, WSTOPPED | WEXITED | WNOWAIT | __WALL | __WNOTHREAD);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    int tid = glance->news.si_pid;
    size_t slot = 0;
    while (slot < glance->asked_count && glance->tids[glance->asked[slot]] != tid)
        slot++;
    bool stopped = glance->news.si_code == CLD_TRAPPED;
    if (result != 0 || slot == glance->asked_count || (!stopped && tid == target_pid(glance->target)))
        return false; /* the process has ended or replaced its program; its status is for its parent */
    if (stopped)
        serve(glance, glance->asked[slot]);
    else
        waitpid(tid, NULL, __WALL);
    glance->asked[slot] = glance->asked[--glance->asked_count];
    return true;
}

/* A thread that never stops cannot be detached, but the kernel lets it go when its tracer, this thread, ends. */
static void *trace(void *argument)
{
    Glance *glance = argument;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    for (ask_more(glance); glance->asked_count > 0 && await_one(glance);)
        ask_more(glance);
    return NULL;
}

/* Returns false if it had to be cancelled. */
static bool join_patiently(pthread_t tracer, const Glance *glance)
{
    for (size_t before = SIZE_MAX; before != glance->next;) {
        before = glance->next;
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec += PATIENCE_SECONDS / 2;
        if (pthread_timedjoin_np(tracer, NULL, &deadline) == 0)
            return true;
    }
    pthread_cancel(tracer);
    pthread_join(tracer, NULL);
    return false;
}

Error *target_glance(const Target *target, const int *tids, size_t count, GlanceWork *work, void *context)
{
    if (count == 0)
        return NULL;
    sigset_t suspending, mask; /* Ctrl-Z would suspend the process with us */
    sigemptyset(&suspending);
    sigaddset(&suspending, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &suspending, &mask);
    Glance glance = {.target = target, .tids = tids, .count = count, .work = work, .context = context};
    pthread_t tracer;
    int code = pthread_create(&tracer, NULL, trace, &glance);
    if (code)
        glance.error = error_create(code, "cannot start a thread");
    else if (!join_patiently(tracer, &glance) && !glance.error && glance.asked_count > 0 &&
             proc_is_alive(tids[glance.asked[0]]))
        glance.error =
            error_create(0, "thread %d did not stop within %d seconds", tids[glance.asked[0]], PATIENCE_SECONDS);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return glance.error;
}
