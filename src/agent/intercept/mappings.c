/* Anonymous mappings, and the requests of include/inquest/pool.h. A range is dropped before it is unmapped and recorded
 * after it is mapped, since another thread may be given its address in between. */
#define BYPASSED true

#include <stdarg.h>
#include <sys/mman.h>

#include "agent/agent.h"
#include "agent/heap/paged.h"
#include "agent/intercept/next.h"
#include "agent/leaks/snapshots.h"
#include "agent/ranges/ranges.h"
#include "agent/stacks/capture.h"
#include "base/syscall_x86_64.h"

enum { POOL_ALLOC = 1, POOL_FREE };

static Range pages_of(const void *start, size_t size)
{
    return (Range){(Address)start, (Address)start + align_up(size, PAGE_BYTES)};
}

/* The child of a raw clone may have inherited a lock that is held. */
static bool is_recorded(const void *start)
{
    return start != MAP_FAILED && (Address)start % PAGE_BYTES == 0 && directory.ready && !agent_in_borrowed_process();
}

static void record(Range range, bool reserved, const Stack *stack)
{
    mappings_add(range, reserved, stack);
    snapshots_watch_growth();
}

#define REPLACE_MMAP(name)                                                                          \
    REPLACE(void *, name, void *hint, size_t size, int protection, int flags, int fd, off_t offset) \
    {                                                                                               \
        void *start = NEXT(name)(hint, size, protection, flags, fd, offset);                        \
        if ((flags & MAP_ANONYMOUS) && is_recorded(start))                                          \
            record(pages_of(start, size), protection == PROT_NONE, CALLER_STACK(API_MMAP));         \
        else if ((flags & MAP_FIXED) && is_recorded(start))                                         \
            mappings_remove(pages_of(start, size));                                                 \
        return start;                                                                               \
    }

REPLACE_MMAP(mmap)
REPLACE_MMAP(mmap64)

REPLACE(int, munmap, void *start, size_t size)
{
    if (is_recorded(start))
        mappings_remove(pages_of(start, size));
    return NEXT(munmap)(start, size);
}

REPLACE(void *, mremap, void *start, size_t size, size_t new_size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    MappingFacts old = is_recorded(start) ? mappings_remove(pages_of(start, size)) : (MappingFacts){0};
    void *moved = NEXT(mremap)(start, size, new_size, flags, wanted);
    if (old.stack && (moved == MAP_FAILED || (flags & MREMAP_DONTUNMAP)))
        mappings_add(pages_of(start, size), old.reserved, old.stack);
    if (old.stack && is_recorded(moved))
        record(pages_of(moved, new_size), old.reserved, CALLER_STACK(API_MREMAP));
    else if ((flags & MREMAP_FIXED) && is_recorded(moved))
        mappings_remove(pages_of(moved, new_size));
    return moved;
}

REPLACE(int, mprotect, void *start, size_t size, int protection)
{
    int result = NEXT(mprotect)(start, size, protection);
    if ((Address)start - paged_zone.base < zone_size(&paged_zone))
        paged_note_protection();
    if (result == 0 && is_recorded(start)) {
        mappings_protect(pages_of(start, size), protection == PROT_NONE, CALLER_STACK(API_MPROTECT));
        snapshots_watch_growth();
    }
    return result;
}

EXPORT(void, inquest_pool, int request, const void *pointer, size_t size)
{
    Range range = {(Address)pointer, (Address)pointer + size};
    if (!pointer || range.end < range.start || !directory.ready)
        return;
    if (request == POOL_ALLOC)
        pools_add(range, CALLER_STACK(API_POOL));
    else if (request == POOL_FREE)
        pools_remove(range);
}
