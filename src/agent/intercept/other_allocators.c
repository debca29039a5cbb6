#include "agent/intercept/other_allocators.h"

#include <string.h>

#include "agent/heap/emergency.h"
#include "agent/heap/heap.h"
#include "agent/intercept/malloc.h"
#include "agent/modules.h"
#include "agent/production/production.h"
#include "agent/stacks/capture.h"
#include "agent/threads.h"
#include "base/text.h"

/* jemalloc's flags. The others choose arenas and caches. */
enum { FLAG_LOG2_ALIGNMENT = 0x3f, FLAG_ZERO = 0x40 };

/* tcmalloc's MallocExtension::Ownership. */
enum { OWNED = 1, NOT_OWNED = 2 };

#define SIZE_METHOD "_ZN22TCMallocImplementation16GetAllocatedSizeEPKv"

static const LinkMap *library;
static void (*library_free)(void *);
static size_t (*library_size)(void *);
static size_t (*library_size_method)(void *, void *);

static size_t alignment_in(int flags)
{
    return flags & FLAG_LOG2_ALIGNMENT ? 1UL << (flags & FLAG_LOG2_ALIGNMENT) : 0;
}

static void *own_mallocx(size_t size, int flags)
{
    Stack *stack = CALLER_STACK(API_MALLOCX);
    void *block = alignment_in(flags) ? heap_allocate_aligned(size, alignment_in(flags), FAMILY_MALLOC, stack)
                                      : heap_allocate(size, FAMILY_MALLOC, stack);
    return block && (flags & FLAG_ZERO) ? memset(block, 0, size) : block;
}

static size_t own_size(void *pointer)
{
    return heap_usable_size(pointer);
}

static void *own_rallocx(void *pointer, size_t size, int flags)
{
    size_t old_size = flags & FLAG_ZERO ? heap_usable_size(pointer) : size;
    char *block = reallocate(pointer, size, alignment_in(flags), CALLER_STACK(API_RALLOCX));
    if (block && size > old_size)
        memset(block + old_size, 0, size - old_size);
    return block;
}

/* jemalloc accepts any size from the one asked for up to the usable one, and any family. */
static void own_dallocx(void *pointer)
{
    heap_release(pointer, FAMILY_MALLOC, ANY_SIZE, CALLER_STACK(API_DALLOCX));
}

static void own_sdallocx(void *pointer)
{
    heap_release(pointer, FAMILY_MALLOC, ANY_SIZE, CALLER_STACK(API_SDALLOCX));
}

/* Programs use all that this promises, so it must not round up. */
static size_t own_nallocx(size_t size)
{
    return size;
}

/* The library's malloc_usable_size comes here too, so its own blocks must not be sent back there. */
static size_t own_size_method(void *object, void *pointer)
{
    size_t size;
    return heap_owns(pointer) || emergency_owns(pointer, &size) ? heap_usable_size(pointer)
                                                                : library_size_method(object, pointer);
}

static int own_ownership(void *pointer)
{
    return heap_owns(pointer) || agent.options.production ? OWNED : NOT_OWNED;
}

static int own_ownership_method(void *object, void *pointer)
{
    (void)object;
    return own_ownership(pointer);
}

/* Each has a function here, or is the same as one that the agent exports. */
static const struct {
    const char *name;
    void *function;
    const char *same_as;
} entry_points[] = {
    {"mallocx", own_mallocx, NULL},
    {"rallocx", own_rallocx, NULL},
    {"xallocx", own_size, NULL}, /* answering with the old size declines to resize */
    {"sallocx", own_size, NULL},
    {"dallocx", own_dallocx, NULL},
    {"sdallocx", own_sdallocx, NULL},
    {"nallocx", own_nallocx, NULL},
    {"tc_nallocx", own_nallocx, NULL},
    {"tc_malloc_size", own_size, NULL},
    {"MallocExtension_GetAllocatedSize", own_size, NULL},
    {"MallocExtension_GetOwnership", own_ownership, NULL},
    {SIZE_METHOD, own_size_method, NULL},
    {"_ZN22TCMallocImplementation12GetOwnershipEPKv", own_ownership_method, NULL},
    {"tc_malloc", NULL, "malloc"},
    {"tc_malloc_skip_new_handler", NULL, "malloc"},
    {"tc_calloc", NULL, "calloc"},
    {"tc_realloc", NULL, "realloc"},
    {"tc_free", NULL, "free"},
    {"tc_cfree", NULL, "free"},
    {"tc_free_sized", NULL, "free"},
    {"tc_memalign", NULL, "memalign"},
    {"tc_posix_memalign", NULL, "posix_memalign"},
    {"tc_valloc", NULL, "valloc"},
    {"tc_pvalloc", NULL, "pvalloc"},
    {"tc_new", NULL, "_Znwm"},
    {"tc_new_nothrow", NULL, "_ZnwmRKSt9nothrow_t"},
    {"tc_new_aligned", NULL, "_ZnwmSt11align_val_t"},
    {"tc_new_aligned_nothrow", NULL, "_ZnwmSt11align_val_tRKSt9nothrow_t"},
    {"tc_newarray", NULL, "_Znam"},
    {"tc_newarray_nothrow", NULL, "_ZnamRKSt9nothrow_t"},
    {"tc_newarray_aligned", NULL, "_ZnamSt11align_val_t"},
    {"tc_newarray_aligned_nothrow", NULL, "_ZnamSt11align_val_tRKSt9nothrow_t"},
    {"tc_delete", NULL, "_ZdlPv"},
    {"tc_delete_nothrow", NULL, "_ZdlPv"},
    {"tc_delete_sized", NULL, "_ZdlPvm"},
    {"tc_delete_aligned", NULL, "_ZdlPvSt11align_val_t"},
    {"tc_delete_aligned_nothrow", NULL, "_ZdlPvSt11align_val_t"},
    {"tc_delete_sized_aligned", NULL, "_ZdlPvmSt11align_val_t"},
    {"tc_deletearray", NULL, "_ZdaPv"},
    {"tc_deletearray_nothrow", NULL, "_ZdaPv"},
    {"tc_deletearray_sized", NULL, "_ZdaPvm"},
    {"tc_deletearray_aligned", NULL, "_ZdaPvSt11align_val_t"},
    {"tc_deletearray_aligned_nothrow", NULL, "_ZdaPvSt11align_val_t"},
    {"tc_deletearray_sized_aligned", NULL, "_ZdaPvmSt11align_val_t"},
};

void *other_allocator_substitute(const Binding *binding)
{
    const char *name = binding->name;
    for (size_t i = 0; i < COUNT_OF(entry_points); i++)
        if (name[0] == entry_points[i].name[0] && text_equal(name, entry_points[i].name) && dynamic_find(library, name))
            return entry_points[i].function ? entry_points[i].function
                                            : dynamic_search(dynamic_agent(), entry_points[i].same_as, NULL);
    return NULL;
}

void other_allocators_take_over(void)
{
    /* It may come after libc in the search order, if only a library links to it. */
    for (const LinkMap *map = dynamic_agent()->l_next; map && !library; map = map->l_next)
        if (map != module_get(MODULE_LIBC)->map && dynamic_find(map, "malloc_usable_size") && dynamic_find(map, "free"))
            library = map;
    if (!library)
        return;
    library_free = dynamic_search(library, "free", NULL);
    library_size_method = dynamic_search(library, SIZE_METHOD, NULL);
    library_size = dynamic_search(library, "malloc_usable_size", NULL);
    for (const LinkMap *map = dynamic_first(); map; map = map->l_next)
        dynamic_rebind(map, NULL, other_allocator_substitute);
    dynamic_redefine(library, other_allocator_substitute);
}

const LinkMap *other_allocator_module(void)
{
    return library;
}

static bool may_be_theirs(const void *pointer)
{
    Address address = (Address)pointer;
    return agent.options.production ||
           (library && (int64_t)address > 0 && !modules_contain(address) && !threads_on_stack(address));
}

bool other_allocator_free(void *pointer)
{
    if (!may_be_theirs(pointer))
        return false;
    (agent.options.production ? usual_allocator.free : library_free)(pointer);
    return true;
}

bool other_allocator_size(void *pointer, size_t *size)
{
    if (!may_be_theirs(pointer))
        return false;
    *size = (agent.options.production ? usual_allocator.usable_size : library_size)(pointer);
    return true;
}
