/* What the runtime knows about its threads, beyond the DAC's record of each. */
#pragma once

#include "dotnet/objects.h"

enum { THREAD_IS_BACKGROUND = 0x200, THREAD_IS_POOLED = 0x1000000, THREAD_IS_WAITING = 0x2000000 };

typedef struct {
    Runtime *runtime;
    SosThreadStore store;
    ManagedThreads threads;
    ManagedType *thread_type;
    size_t handle_offset; /* of a thread's handle to its Thread object, once that has been met */
    AddressList held;     /* the objects of inflated monitors that are held, and */
    AddressList holders;  /* in step, their threads */
    bool has_holders;
} ThreadRoster;

ThreadRoster thread_roster_take(Runtime *runtime);
void thread_roster_deinit(ThreadRoster *roster);

/* Thread.Name, which the kernel cuts to 15 bytes; or NULL. The caller frees it. */
char *managed_thread_name(ThreadRoster *roster, const ManagedThread *thread);

/* As SOS says it: in cooperative mode a collection has to wait for it. */
static inline const char *managed_thread_mode(const ManagedThread *thread)
{
    return thread->data.is_cooperative ? "Cooperative" : "Preemptive";
}

/* Static: "Finalizer", "GC", "Threadpool Worker"; or NULL. */
const char *managed_thread_role(const ThreadRoster *roster, const ManagedThread *thread);

/* The monitors and Lock objects that it holds. Of those that nobody has contended for, only the ones that its frames
 * refer to are seen, as with a `lock` statement. It must stand still. */
size_t managed_thread_locks(ThreadRoster *roster, const ManagedThread *thread);
