#include "waits/managed.h"

#include <stdlib.h>
#include <string.h>

#include "dotnet/objects.h"
#include "dotnet/sync_blocks.h"
#include "target/proc.h"

enum {
    WINDOW_WORDS = 512, /* a record lies less than half as far from the stack pointer */
    THREAD_WORDS = 192, /* of the runtime's own object for a thread */
    INDEX_MASK = (1 << 26) - 1,
    HEADER_KIND_SHIFT = 26,
    HEADER_HAS_INDEX = 2,
    NO_TIMEOUT = -1,
};

enum { BLOCKED_ON_MONITOR, BLOCKED_ON_PULSE, BLOCKED_ON_LOCK };

/* The runtime's DebugBlockingItem. It is in force while the thread's object points to it. */
typedef struct {
    Address monitor;
    Address domain;
    uint32_t kind;
    int32_t timeout;
} MonitorRecord;

/* ThreadBlockingInfo.Scope. Its pointer to itself is cleared when the wait ends. */
typedef struct {
    Address object;
    Address self;
    uint32_t kind;
    int32_t timeout;
} LockRecord;

void managed_waits_deinit(ManagedWaits *waits)
{
    free(waits->threads.items);
    free(waits->monitor_objects.items);
    index_deinit(&waits->monitor_places);
}

static void list_threads(ManagedWaits *waits)
{
    free(waits->threads.items);
    waits->threads = runtime_threads(waits->runtime, NULL);
}

static Address thread_address(ManagedWaits *waits, int inner_tid)
{
    const ManagedThread *thread = managed_thread_of(&waits->threads, inner_tid);
    if (!thread) {
        runtime_refresh(waits->runtime);
        list_threads(waits);
        thread = managed_thread_of(&waits->threads, inner_tid);
    }
    return thread ? thread->address : 0;
}

static bool is_in_force(ManagedWaits *waits, int inner_tid, Address record)
{
    Address thread = thread_address(waits, inner_tid), words[THREAD_WORDS];
    size_t count = thread ? runtime_read(waits->runtime, thread, words, sizeof words) / sizeof *words : 0;
    for (size_t i = 0; i < count; i++)
        if (words[i] == record)
            return true;
    return false;
}

static bool has_sync_block(Runtime *runtime, Address object, uint32_t index)
{
    uint64_t header = object ? runtime_number(runtime, object - OBJECT_HEADER_OFFSET, sizeof(uint32_t)) : 0;
    return (header >> HEADER_KIND_SHIFT & 3) == HEADER_HAS_INDEX && (header & INDEX_MASK) == index;
}

static Address ask_for_object(Runtime *runtime, Address monitor, uint32_t index)
{
    SyncBlock block;
    return sync_block_read(runtime, index, &block) && !block.is_free && block.address == monitor &&
                   has_sync_block(runtime, block.object, index)
               ? block.object
               : 0;
}

static Address object_of_monitor(ManagedWaits *waits, Address monitor, uint32_t index)
{
    size_t place = index_intern(&waits->monitor_places, monitor, waits->monitor_objects.count);
    Address *object = place < waits->monitor_objects.count ? &waits->monitor_objects.items[place]
                                                           : VECTOR_ADD(&waits->monitor_objects);
    if (has_sync_block(waits->runtime, *object, index) || (*object = ask_for_object(waits->runtime, monitor, index)))
        return *object;
    runtime_refresh(waits->runtime);
    return *object = ask_for_object(waits->runtime, monitor, index);
}

/* A monitor that was inflated after its holder had ended has no ID for it. One that is just being taken has none yet.
 */
static void find_holder(const ManagedWaits *waits, const MonitorState *state, ManagedWait *wait)
{
    if (!(state->state & 1))
        return;
    const ManagedThread *holder = monitor_holder(waits->runtime, &waits->threads, state);
    if (state->holder_tid > 0 && state->holder_tid <= MAX_THREAD_ID)
        wait->holder = (int)state->holder_tid;
    else
        wait->is_orphaned = holder ? !holder->data.inner_tid : state->holder && state->holder_tid;
}

static ManagedWait monitor_wait(ManagedWaits *waits, const MonitorRecord *record)
{
    Runtime *runtime = waits->runtime;
    MonitorState state;
    if (runtime_read(runtime, record->monitor, &state, sizeof state) != sizeof state)
        return (ManagedWait){0};
    Instance object = object_at(runtime, object_of_monitor(waits, record->monitor, state.index & INDEX_MASK));
    if (!object.type)
        return (ManagedWait){0};
    if (record->kind == BLOCKED_ON_PULSE)
        return (ManagedWait){WAIT_CONDITION, object.object, record->monitor, type_name(runtime, object.type),
                             .is_timed = record->timeout != NO_TIMEOUT};
    ManagedWait wait = {WAIT_MONITOR,
                        object.object,
                        record->monitor,
                        type_name(runtime, object.type),
                        record->monitor + offsetof(MonitorState, holder_tid),
                        .is_timed = record->timeout != NO_TIMEOUT};
    find_holder(waits, &state, &wait);
    return wait;
}

static ManagedWait lock_wait(Runtime *runtime, const LockRecord *record)
{
    Instance lock = object_at(runtime, record->object);
    const ManagedField *owner = type_field(runtime, lock.type, "_owningThreadId");
    if (!owner || !type_is_a(runtime, lock.type, "System.Threading.Lock"))
        return (ManagedWait){0};
    uint64_t holder = runtime_number(runtime, lock.fields + owner->offset, sizeof(uint32_t));
    return (ManagedWait){WAIT_MANAGED_LOCK,
                         lock.object,
                         lock.object,
                         type_name(runtime, lock.type),
                         lock.fields + owner->offset,
                         holder <= MAX_THREAD_ID ? (int)holder : 0,
                         .is_timed = record->timeout != NO_TIMEOUT};
}

static ManagedWait find_record(ManagedWaits *waits, int inner_tid, Address sp, uint32_t monitor_kind)
{
    if (waits->threads.count == 0)
        list_threads(waits);
    Address domain = 0, words[WINDOW_WORDS];
    VECTOR_EACH (thread, &waits->threads)
        domain = domain ? domain : thread->data.domain;
    size_t size = domain && sp % sizeof sp == 0 ? target_read(waits->runtime->target, sp, words, sizeof words) : 0;
    for (size_t at = 0; at + sizeof(MonitorRecord) <= size; at += sizeof sp) {
        MonitorRecord monitor;
        LockRecord lock;
        memcpy(&monitor, (char *)words + at, sizeof monitor);
        memcpy(&lock, (char *)words + at, sizeof lock);
        ManagedWait wait = {0};
        if (monitor.domain == domain && monitor.kind == monitor_kind && monitor.timeout &&
            is_in_force(waits, inner_tid, sp + at))
            wait = monitor_wait(waits, &monitor);
        else if (lock.self == sp + at && lock.kind == BLOCKED_ON_LOCK)
            wait = lock_wait(waits->runtime, &lock);
        if (wait.kind)
            return wait;
    }
    return (ManagedWait){0};
}

ManagedWait managed_wait(ManagedWaits *waits, int inner_tid, Address sp)
{
    return find_record(waits, inner_tid, sp, BLOCKED_ON_MONITOR);
}

ManagedWait managed_pulse_wait(ManagedWaits *waits, int inner_tid, Address sp)
{
    return find_record(waits, inner_tid, sp, BLOCKED_ON_PULSE);
}
