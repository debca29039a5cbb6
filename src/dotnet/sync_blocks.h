/* The runtime's records of monitors that are more than a mark in their object's header. */
#pragma once

#include "dotnet/runtime.h"

typedef struct {
    Address object;
    uint32_t is_free;
    Address address;
    uint32_t unused;
    uint32_t held; /* 1 for the holder, and 2 for each thread that waits to enter */
    uint32_t recursion;
    Address holder; /* as ManagedThread's address */
    uint32_t pulse_waiters;
    Address domain;
    uint32_t count; /* of all sync blocks */
} SyncBlock;

/* They are numbered from 1. */
bool sync_block_read(Runtime *runtime, uint32_t index, SyncBlock *block);
uint32_t sync_block_count(Runtime *runtime);

/* How a sync block begins. */
typedef struct {
    uint32_t state; /* odd while it is held */
    uint32_t recursion;
    uint64_t holder; /* the thread's address, or from .NET 10 on its managed ID */
    uint64_t holder_tid;
    uint32_t unused;
    uint32_t index; /* with a flag in the highest bit */
} MonitorState;

/* NULL if nobody holds it, or the runtime has forgotten the thread. */
const ManagedThread *monitor_holder(const Runtime *runtime, const ManagedThreads *threads, const MonitorState *state);

typedef struct {
    uint32_t holder;    /* its managed ID; 0 if the header has no lock */
    uint32_t recursion; /* beyond the first entry */
} ThinLock;

/* From the word before an object, unless that has a hash or the index of a sync block. */
static inline ThinLock thin_lock_of(uint32_t header)
{
    enum { HAS_HASH_OR_INDEX = 1 << 27, HOLDER_BITS = 16, RECURSION_MASK = 0x3f };
    return header & HAS_HASH_OR_INDEX ? (ThinLock){0}
                                      : (ThinLock){(uint16_t)header, header >> HOLDER_BITS & RECURSION_MASK};
}
