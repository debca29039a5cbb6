#include "agent/production/production.h"

#include <string.h>

#include "agent/heap/heap.h"
#include "agent/intercept/malloc.h"
#include "agent/intercept/next.h"
#include "agent/intercept/operators.h"
#include "agent/modules.h"
#include "agent/production/sampling.h"
#include "agent/stacks/capture.h"
#include "base/text.h"

/* Unlike __builtin_frame_address, this needs no frame to be set up. */
#define PLACE() place_of((Address)__builtin_return_address(0), (Address)__builtin_dwarf_cfa())

UsualAllocator usual_allocator;

static void *(*whole_new[2])(size_t);

static void *usual_function(const char *name)
{
    return dynamic_search(dynamic_agent()->l_next, name, NULL);
}

void production_init(void)
{
    usual_allocator =
        (UsualAllocator){.malloc = usual_function("malloc"),
                         .calloc = usual_function("calloc"),
                         .realloc = usual_function("realloc"),
                         .free = usual_function("free"),
                         .our_heap = directory.regions.start,
                         .loader = module_get(modules_find((Address)usual_function("__tls_get_addr")))->record.range,
                         .memalign = usual_function("memalign"),
                         .usable_size = usual_function("malloc_usable_size")};
    whole_new[0] = dynamic_search(dynamic_agent(), "_Znwm", NULL);
    whole_new[1] = dynamic_search(dynamic_agent(), "_Znam", NULL);
    sampling_init();
}

bool production_declines(const Request *request)
{
    return agent.options.skip || request->stack->api != API_CALLOC || request->stack->count == 0 ||
           !range_holds(usual_allocator.loader, request->stack->pcs[0]);
}

void *production_forward(const Request *request)
{
    if (!request->alignment)
        return request->zeroed ? usual_allocator.calloc(1, request->size) : usual_allocator.malloc(request->size);
    return usual_allocator.memalign(request->alignment, request->size);
}

/* These rare ways are entered by a jump, so their caller is the program. */

static NOINLINE void *consider(size_t size, size_t place, Api api)
{
    Request request = {.size = size, .zeroed = api == API_CALLOC};
    void *block = NULL;
    if (sampling_wants(place, size)) {
        request.stack = CALLER_STACK(api);
        request.flags = family_flags(api == API_NEW         ? FAMILY_NEW
                                     : api == API_NEW_ARRAY ? FAMILY_NEW_ARRAY
                                                            : FAMILY_MALLOC);
        block = sampling_allocate(&request);
    }
    block = block ? block : production_forward(&request);
    return block || (api != API_NEW && api != API_NEW_ARRAY) ? block : whole_new[api == API_NEW_ARRAY](size);
}

static NOINLINE void release(void *pointer, size_t size, Api api)
{
    heap_release(pointer,
                 api == API_DELETE         ? FAMILY_NEW
                 : api == API_DELETE_ARRAY ? FAMILY_NEW_ARRAY
                                           : FAMILY_MALLOC,
                 size, CALLER_STACK(api));
}

static NOINLINE void *resize(void *pointer, size_t size)
{
    return reallocate(pointer, size, 0, CALLER_STACK(API_REALLOC));
}

static NOINLINE void *allocate_for_loader(size_t size)
{
    return heap_allocate_zeroed(size, CALLER_STACK(API_CALLOC));
}

static void *lean_malloc(size_t size)
{
    size_t place = PLACE();
    return sampling_passes_over(place) ? usual_allocator.malloc(size) : consider(size, place, API_MALLOC);
}

static void *lean_calloc(size_t count, size_t size)
{
    if (unlikely(range_holds(usual_allocator.loader, (Address)__builtin_return_address(0))))
        return allocate_for_loader(saturating_product(count, size));
    size_t place = PLACE();
    return sampling_passes_over(place) ? usual_allocator.calloc(count, size)
                                       : consider(saturating_product(count, size), place, API_CALLOC);
}

ALWAYS_INLINE bool is_ours(const void *pointer)
{
    return unlikely((Address)pointer - usual_allocator.our_heap < 2 * ZONE_LIMIT);
}

static void *lean_realloc(void *pointer, size_t size)
{
    if (pointer)
        return is_ours(pointer) ? resize(pointer, size) : usual_allocator.realloc(pointer, size);
    size_t place = PLACE();
    return sampling_passes_over(place) ? usual_allocator.malloc(size) : consider(size, place, API_REALLOC);
}

static size_t lean_usable_size(void *pointer)
{
    return is_ours(pointer) ? heap_usable_size(pointer) : usual_allocator.usable_size(pointer);
}

#define LEAN_RELEASE(name, api, size, ...)                                              \
    static void name(void *pointer, ##__VA_ARGS__)                                      \
    {                                                                                   \
        is_ours(pointer) ? release(pointer, size, api) : usual_allocator.free(pointer); \
    }

LEAN_RELEASE(lean_free, API_FREE, ANY_SIZE)
LEAN_RELEASE(lean_delete, API_DELETE, ANY_SIZE)
LEAN_RELEASE(lean_delete_array, API_DELETE_ARRAY, ANY_SIZE)
LEAN_RELEASE(lean_delete_sized, API_DELETE, size, size_t size)
LEAN_RELEASE(lean_delete_array_sized, API_DELETE_ARRAY, size, size_t size)

#define LEAN_NEW(name, api)                                                     \
    static void *name(size_t size)                                              \
    {                                                                           \
        size_t place = PLACE();                                                 \
        if (!sampling_passes_over(place))                                       \
            return consider(size, place, api);                                  \
        void *block = usual_allocator.malloc(size);                             \
        return likely(block) ? block : whole_new[(api) == API_NEW_ARRAY](size); \
    }

LEAN_NEW(lean_new, API_NEW)
LEAN_NEW(lean_new_array, API_NEW_ARRAY)

/* A function of NULL stands for the one that the program would have had. */
static const struct {
    const char *name;
    void *function;
} allocator_functions[] = {
    {"malloc", lean_malloc},
    {"calloc", lean_calloc},
    {"realloc", lean_realloc},
    {"free", lean_free},
    {"malloc_usable_size", lean_usable_size},
    {"_Znwm", lean_new},
    {"_Znam", lean_new_array},
    {"_ZdlPv", lean_delete},
    {"_ZdaPv", lean_delete_array},
    {"_ZdlPvm", lean_delete_sized},
    {"_ZdaPvm", lean_delete_array_sized},
    {"memalign", NULL},
    {"aligned_alloc", NULL},
    {"posix_memalign", NULL},
    {"valloc", NULL},
    {"pvalloc", NULL},
    {"malloc_trim", NULL},
    {"mallopt", NULL},
    {"mallinfo", NULL},
    {"mallinfo2", NULL},
    {"malloc_stats", NULL},
    {"malloc_info", NULL},
    {"strdup", NULL},
    {"__strdup", NULL},
    {"strndup", NULL},
    {"__strndup", NULL},
    {"wcsdup", NULL},
};

/* A program that is left alone must still hand the agent on. */
static void *substitute_for_skipping(const Binding *binding)
{
    const char *name = binding->name;
    bool starts_program = text_after(name, "exec") || text_after(name, "fexec") || text_after(name, "posix_spawn");
    return starts_program || !*name ? NULL : usual_function(name);
}

static void *substitute(const Binding *binding)
{
    const char *name = binding->name;
    if (agent.options.skip)
        return substitute_for_skipping(binding);
    for (size_t i = 0; i < COUNT_OF(allocator_functions); i++) {
        if (!text_equal(name, allocator_functions[i].name))
            continue;
        if (name[1] == 'Z' && operators_replaced())
            return NULL;
        return allocator_functions[i].function ? allocator_functions[i].function : usual_function(name);
    }
    const NextFunction *next = next_find(name);
    return next && next->bypassed ? next->address : NULL;
}

/* References that are bound lazily, or by modules yet to come, find the agent's own symbols changed. */
void production_start(void)
{
    const Range code = module_get(MODULE_AGENT)->record.range;
    if (directory.own_malloc && !agent.options.skip)
        return;
    for (const LinkMap *map = dynamic_first(); map; map = map->l_next)
        dynamic_rebind(map, &code, substitute);
    dynamic_redefine(dynamic_agent(), substitute);
}
