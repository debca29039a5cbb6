/* Tells which .NET lock a blocked thread waits for. For debuggers, the runtime keeps a record of such a wait on the
 * thread's stack, and only a record that is in force counts. The process need not stand still. */
#pragma once

#include "stacks/subject.h"
#include "waits/wait.h"

typedef struct {
    WaitKind kind;    /* WAIT_NONE if it waits for none */
    Address object;   /* the collector may move it */
    Address identity; /* of a monitor, the same wherever its object goes; otherwise the object */
    const char *type; /* of the object; it holds until runtime_forget */
    Address owner_at; /* as Wait's: 32 bits with the ID of the holder in the target's PID namespace; or 0 */
    int holder;       /* that ID as of now, or 0 */
    bool is_orphaned; /* its holder has ended, and the ID may be lost */
    bool is_timed;
    bool is_read; /* readers hold it */
} ManagedWait;

/* What is remembered between calls. Set the runtime, and the rest to zero. It may outlast runtime_forget. */
typedef struct {
    Runtime *runtime;
    ManagedThreads threads;
    Index monitor_places;
    AddressList monitor_objects;
} ManagedWaits;

void managed_waits_deinit(ManagedWaits *waits);

/* For a thread that is blocked on a futex: WAIT_MONITOR, WAIT_MANAGED_LOCK or WAIT_NONE. The runtime must be ready. It
 * reads the top of the stack, and asks the DAC only about a thread, monitor or type that it has not met. */
ManagedWait managed_wait(ManagedWaits *waits, int inner_tid, Address sp);

/* The same for Monitor.Wait, as WAIT_CONDITION. Tasks, SemaphoreSlim and others are built on that. */
ManagedWait managed_pulse_wait(ManagedWaits *waits, int inner_tid, Address sp);

/* Its runtime is NULL unless the subject is a .NET process that can be read; a note says why one cannot. */
ManagedWaits managed_waits_of(Subject *subject);

/* What a native wait stands for. If the subject is still, the thread's frames add ReaderWriterLockSlim, SemaphoreSlim,
 * tasks, joins, events and pulses. A join has no object. */
ManagedWait managed_wait_behind(ManagedWaits *waits, const Subject *subject, const SubjectThread *thread,
                                const Wait *native);
