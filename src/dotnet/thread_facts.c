#include "dotnet/thread_facts.h"

#include <stdlib.h>

#include "base/progress.h"
#include "dotnet/gc_roots.h"
#include "dotnet/sync_blocks.h"

enum { THREAD_BYTES = 1536, MAX_NAME = 256 };

ThreadRoster thread_roster_take(Runtime *runtime)
{
    ThreadRoster roster = {runtime, .thread_type = class_named(runtime, "System.Threading.Thread").type};
    roster.threads = runtime_threads(runtime, &roster.store);
    return roster;
}

void thread_roster_deinit(ThreadRoster *roster)
{
    free(roster->threads.items);
    free(roster->held.items);
    free(roster->holders.items);
}

static Instance object_by_handle(const ThreadRoster *roster, const ManagedThread *thread, size_t offset)
{
    Runtime *runtime = roster->runtime;
    Address object = thread->address + offset;
    for (int step = 0; step < 2 && object; step++)
        object = runtime_number(runtime, object, sizeof object);
    if (!object || method_table_of(runtime_number(runtime, object, sizeof object)) != roster->thread_type->address)
        return (Instance){0};
    Instance found = object_at(runtime, object);
    return (Address)field_number(runtime, found, "_DONT_USE_InternalThread") == thread->address ? found : (Instance){0};
}

/* The DAC does not give it. The two point to each other, and that tells where the handle is kept. */
static Instance thread_object(ThreadRoster *roster, const ManagedThread *thread)
{
    if (roster->handle_offset)
        return object_by_handle(roster, thread, roster->handle_offset);
    for (size_t offset = sizeof(Address); roster->thread_type && offset < THREAD_BYTES; offset += sizeof(Address)) {
        Instance object = object_by_handle(roster, thread, offset);
        if (object.type) {
            roster->handle_offset = offset;
            return object;
        }
    }
    return (Instance){0};
}

char *managed_thread_name(ThreadRoster *roster, const ManagedThread *thread)
{
    return string_text(roster->runtime, field_instance(roster->runtime, thread_object(roster, thread), "_name"),
                       MAX_NAME);
}

const char *managed_thread_role(const ThreadRoster *roster, const ManagedThread *thread)
{
    return thread->address == roster->store.finalizer   ? "Finalizer"
           : thread->address == roster->store.collector ? "GC"
           : thread->data.state & THREAD_IS_POOLED      ? "Threadpool Worker"
                                                        : NULL;
}

static void list_holders(ThreadRoster *roster)
{
    SyncBlock block;
    for (uint32_t index = sync_block_count(roster->runtime);
         index > 0 && !progress_is_cancelled() && sync_block_read(roster->runtime, index, &block); index--) {
        if (block.is_free || !(block.held & 1))
            continue;
        *VECTOR_ADD(&roster->held) = block.object;
        *VECTOR_ADD(&roster->holders) = block.holder;
    }
    roster->has_holders = true;
}

static bool holds_thinly(Runtime *runtime, const ManagedThread *thread, Instance object)
{
    if (!object.type)
        return false;
    uint64_t header = runtime_number(runtime, object.object - OBJECT_HEADER_OFFSET, sizeof(uint32_t));
    uint32_t holder = thin_lock_of((uint32_t)header).holder;
    return (holder && holder == thread->data.managed_id) ||
           (type_is_a(runtime, object.type, "System.Threading.Lock") &&
            field_number(runtime, object, "_owningThreadId") == thread->data.inner_tid);
}

size_t managed_thread_locks(ThreadRoster *roster, const ManagedThread *thread)
{
    if (!roster->has_holders)
        list_holders(roster);
    CLEANUP(index_deinit) Index locks = {0};
    for (size_t i = 0; i < roster->held.count; i++)
        if (roster->holders.items[i] == thread->address)
            index_intern(&locks, roster->held.items[i], 0);
    StackReferences used = {0};
    if (thread->data.inner_tid)
        error_destroy(gc_stack_references(roster->runtime, (int)thread->data.inner_tid, &used));
    VECTOR_EACH (use, &used)
        if (holds_thinly(roster->runtime, thread, object_at(roster->runtime, use->object)))
            index_intern(&locks, use->object, 0);
    free(used.items);
    return locks.count;
}
