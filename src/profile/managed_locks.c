#include "profile/managed_locks.h"

#include "base/text.h"

/* The runtime's record is gone if the wait has ended since the stack was taken. */
static WaitKind kind_by_names(const Unwound *stack, WaitKind otherwise)
{
    static const struct {
        const char *start;
        WaitKind kind;
    } signs[] = {{"Monitor.Enter", WAIT_MONITOR},
                 {"Monitor.TryEnter", WAIT_MONITOR},
                 {"Lock.TryEnterSlow(", WAIT_MANAGED_LOCK},
                 {"Thread.Sleep(", WAIT_SLEEP},
                 {"Thread.Join(", WAIT_JOIN},
                 {"SemaphoreSlim.Wait", WAIT_SEMAPHORE},
                 {"Tasks.Task.SpinThenBlockingWait(", WAIT_TASK}};
    VECTOR_EACH (frame, &stack->frames) {
        const char *name = frame->managed ? frame->managed->function : NULL;
        if (name && !(name = text_after(name, "System.Threading.")))
            break;
        for (size_t i = 0; name && i < COUNT_OF(signs); i++)
            if (text_after(name, signs[i].start))
                return signs[i].kind;
    }
    return otherwise;
}

static bool has_managed_frames(const Unwound *stack)
{
    VECTOR_EACH (frame, &stack->frames)
        if (frame->managed)
            return true;
    return false;
}

char *refine_managed_wait(ManagedWaits *waits, const Scene *scene, const Unwound *stack, int inner_tid, Address sp,
                          Wait *wait)
{
    if (!wait_is_signal(wait->kind) || !has_managed_frames(stack))
        return NULL;
    waits->runtime = scene->runtime;
    WaitKind named = kind_by_names(stack, wait->kind);
    ManagedWait found =
        named == wait->kind || wait_is_lock(named) ? managed_wait(waits, inner_tid, sp) : (ManagedWait){0};
    if (found.kind || named != wait->kind)
        *wait = (Wait){found.kind ? found.kind : named, wait->call, found.identity, .owner_at = found.owner_at};
    return copy_text(found.type);
}
