/* glibc's allocator interface. */
#include "agent/intercept/malloc.h"

#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>

#include "agent/agent.h"
#include "agent/heap/heap.h"
#include "agent/heap/room.h"
#include "agent/modules.h"
#include "agent/stacks/capture.h"
#include "base/syscall_x86_64.h"

/* glibc exports most of these twice. */
#define ALSO_AS(alias, name) \
    __asm__(".globl " #alias "\n .type " #alias ", @function\n .set " #alias ", " #name "\n .size " #alias ", 0")

EXPORT(void *, malloc, size_t size)
{
    return heap_allocate(size, FAMILY_MALLOC, CALLER_STACK(API_MALLOC));
}

EXPORT(void, free, void *pointer)
{
    heap_prefetch(pointer);
    if (pointer)
        heap_release(pointer, FAMILY_MALLOC, ANY_SIZE, CALLER_STACK(API_FREE));
}

EXPORT(void, free_sized, void *pointer, size_t size)
{
    if (pointer)
        heap_release(pointer, FAMILY_MALLOC, size, CALLER_STACK(API_FREE));
}

EXPORT(void, free_aligned_sized, void *pointer, size_t alignment, size_t size)
{
    (void)alignment;
    if (pointer)
        heap_release(pointer, FAMILY_MALLOC, size, CALLER_STACK(API_FREE));
}

EXPORT(void *, calloc, size_t count, size_t size)
{
    return heap_allocate_zeroed(saturating_product(count, size), CALLER_STACK(API_CALLOC));
}

void *reallocate(void *pointer, size_t size, size_t alignment, Stack *stack)
{
    if (!pointer)
        return heap_allocate(size, FAMILY_MALLOC, stack);
    if (size > 0)
        return heap_resize(pointer, size, alignment, stack);
    heap_release(pointer, FAMILY_MALLOC, ANY_SIZE, stack);
    return NULL;
}

EXPORT(void *, realloc, void *pointer, size_t size)
{
    return reallocate(pointer, size, 0, CALLER_STACK(API_REALLOC));
}

EXPORT(void *, reallocarray, void *pointer, size_t count, size_t size)
{
    /* By the public name if the program has an allocator of its own, as glibc's does. */
    static void *(*own_realloc)(void *, size_t);
    if (directory.own_malloc && !own_realloc)
        own_realloc = dynamic_search(dynamic_first(), "realloc", NULL);
    size_t bytes = saturating_product(count, size);
    return own_realloc ? own_realloc(pointer, bytes) : reallocate(pointer, bytes, 0, CALLER_STACK(API_REALLOCARRAY));
}

/* As in glibc, an alignment that is no power of two is rounded up to one. */
static void *allocate_rounding_alignment(size_t alignment, size_t size, Stack *stack)
{
    if (alignment > SIZE_MAX / 2 + 1) {
        errno = EINVAL;
        return NULL;
    }
    return heap_allocate_aligned(size, alignment > 1 ? 2UL << log2_floor(alignment - 1) : 0, FAMILY_MALLOC, stack);
}

EXPORT(void *, memalign, size_t alignment, size_t size)
{
    return allocate_rounding_alignment(alignment, size, CALLER_STACK(API_MEMALIGN));
}

EXPORT(void *, aligned_alloc, size_t alignment, size_t size)
{
    /* glibc refuses such an alignment from 2.38 on, which is also when it got strlcpy. */
    if (!is_power_of_two(alignment) && dynamic_find(module_get(MODULE_LIBC)->map, "strlcpy")) {
        errno = EINVAL;
        return NULL;
    }
    return allocate_rounding_alignment(alignment, size, CALLER_STACK(API_ALIGNED_ALLOC));
}

EXPORT(int, posix_memalign, void **result, size_t alignment, size_t size)
{
    if (!is_power_of_two(alignment) || alignment < sizeof(void *))
        return EINVAL;
    void *block = heap_allocate_aligned(size, alignment, FAMILY_MALLOC, CALLER_STACK(API_POSIX_MEMALIGN));
    if (!block)
        return ENOMEM;
    *result = block;
    return 0;
}

EXPORT(void *, valloc, size_t size)
{
    return heap_allocate_aligned(size, PAGE_BYTES, FAMILY_MALLOC, CALLER_STACK(API_VALLOC));
}

EXPORT(void *, pvalloc, size_t size)
{
    size_t rounded = max_u64(align_up(size, PAGE_BYTES), size);
    return heap_allocate_aligned(rounded, PAGE_BYTES, FAMILY_MALLOC, CALLER_STACK(API_PVALLOC));
}

EXPORT(size_t, malloc_usable_size, void *pointer)
{
    return pointer ? heap_usable_size(pointer) : 0;
}

EXPORT(int, malloc_trim, size_t pad)
{
    (void)pad;
    return heap_trim();
}

/* The parameters tune mechanisms of glibc's that this heap does not have. */
EXPORT(int, mallopt, int parameter, int value)
{
    (void)parameter, (void)value;
    return 1;
}

EXPORT(struct mallinfo2, mallinfo2, void)
{
    HeapTotals totals = heap_totals();
    size_t arena = max_u64(totals.mapped_bytes, totals.live_bytes);
    return (struct mallinfo2){.arena = arena, .uordblks = totals.live_bytes, .fordblks = arena - totals.live_bytes};
}

EXPORT(struct mallinfo, mallinfo, void)
{
    struct mallinfo2 wide = replace_mallinfo2();
    return (struct mallinfo){.arena = (int)wide.arena, .uordblks = (int)wide.uordblks, .fordblks = (int)wide.fordblks};
}

EXPORT(void, malloc_stats, void)
{
    struct mallinfo2 info = replace_mallinfo2();
    fprintf(stderr, "Total (incl. mmap):\nsystem bytes     = %10zu\nin use bytes     = %10zu\n", info.arena,
            info.uordblks);
}

EXPORT(int, malloc_info, int options, FILE *stream)
{
    if (options != 0)
        return EINVAL;
    struct mallinfo2 info = replace_mallinfo2();
    fprintf(stream,
            "<malloc version=\"1\">\n<total type=\"rest\" count=\"1\" size=\"%zu\"/>\n"
            "<system type=\"current\" size=\"%zu\"/>\n</malloc>\n",
            info.fordblks, info.arena);
    return 0;
}

ALSO_AS(__libc_malloc, malloc);
ALSO_AS(__libc_free, free);
ALSO_AS(cfree, free);
ALSO_AS(__libc_calloc, calloc);
ALSO_AS(__libc_realloc, realloc);
ALSO_AS(__libc_memalign, memalign);
ALSO_AS(__libc_valloc, valloc);
ALSO_AS(__libc_pvalloc, pvalloc);
ALSO_AS(__libc_mallinfo, mallinfo);
ALSO_AS(__libc_mallopt, mallopt);
