#include "dotnet/sync_blocks.h"

enum { SOS_SYNC_BLOCK = 59, MAX_SYNC_BLOCKS = 1 << 26 };

bool sync_block_read(Runtime *runtime, uint32_t index, SyncBlock *block)
{
    return SOS_CALL(runtime, SOS_SYNC_BLOCK, VALUE(index), OUT(block));
}

uint32_t sync_block_count(Runtime *runtime)
{
    SyncBlock first;
    return sync_block_read(runtime, 1, &first) && first.count <= MAX_SYNC_BLOCKS ? first.count : 0;
}

const ManagedThread *monitor_holder(const Runtime *runtime, const ManagedThreads *threads, const MonitorState *state)
{
    VECTOR_EACH (thread, threads)
        if (runtime->major >= 10 ? thread->data.managed_id == (uint32_t)state->holder
                                 : thread->address == state->holder)
            return thread;
    return NULL;
}
