#include "agent/heap/emergency.h"

#include <stdatomic.h>

#include "base/system.h"
#include "layout/heap.h"

enum { RESERVE_BYTES = 64 * MIB };

static char *_Atomic reserve;
static _Atomic size_t used;

void *emergency_allocate(size_t size, size_t alignment)
{
    char *none = NULL, *fresh = reserve ? NULL : scratch_map(RESERVE_BYTES);
    if (fresh && !atomic_compare_exchange_strong(&reserve, &none, fresh))
        scratch_unmap(fresh, RESERVE_BYTES);
    alignment = max_u64(alignment, BLOCK_ALIGNMENT);
    if (!reserve || size > RESERVE_BYTES || alignment > RESERVE_BYTES)
        return NULL;
    size_t bytes = sizeof size + alignment + size, offset = atomic_fetch_add(&used, bytes);
    if (offset + bytes > RESERVE_BYTES)
        return NULL;
    size_t *block = (size_t *)align_up((Address)reserve + offset + sizeof size, alignment);
    block[-1] = size;
    return block;
}

bool emergency_owns(const void *pointer, size_t *size)
{
    if (!reserve || (Address)pointer - (Address)reserve - sizeof *size >= RESERVE_BYTES - sizeof *size)
        return false;
    *size = ((const size_t *)pointer)[-1];
    return true;
}
