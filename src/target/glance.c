#include "target/glance.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "target/proc.h"
#include "target/tracee.h"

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
    size_t next;
    _Atomic size_t served;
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

/* Returns false if the process has ended or replaced its program; its status is for its parent. */
static NOINLINE bool serve(Glance *glance)
{
    Tracee tracee = tracee_of(&glance->news);
    size_t slot = 0;
    while (slot < glance->asked_count && glance->tids[glance->asked[slot]] != tracee.tid)
        slot++;
    if (slot == glance->asked_count || (tracee.state == TRACEE_GONE && tracee.tid == target_pid(glance->target)))
        return false;
    TargetThread thread;
    elf_gregset_t saved;
    if (tracee.state == TRACEE_GONE) {
        waitpid(tracee.tid, NULL, __WALL);
    } else {
        if (thread_capture(tracee.tid, tracee.status == STOP_BY_INTERRUPT, &thread) && thread_save(tracee.tid, saved))
            glance->work(glance->context, glance->asked[slot], &thread, call_ending(glance->target, saved));
        tracee_detach(&tracee);
    }
    glance->asked[slot] = glance->asked[--glance->asked_count];
    glance->served++;
    return true;
}

/* As tracee_peek, but it sleeps in the kernel, since every nap would lengthen the thread's stop. */
static bool await_one(Glance *glance)
{
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    int result = waitid(P_ALL, 0, &glance->news, WSTOPPED | WEXITED | WNOWAIT | __WALL | __WNOTHREAD);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    return result == 0 && serve(glance);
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
    for (size_t before = SIZE_MAX; before != glance->served;) {
        before = glance->served;
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec += PATIENCE_SECONDS;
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
