#include "agent/intercept/operators.h"

#include <stdlib.h>
#include <string.h>

#include "agent/heap/heap.h"
#include "agent/heap/room.h"
#include "agent/intercept/next.h"
#include "agent/modules.h"
#include "agent/stacks/capture.h"

#define NOTHROW "RKSt9nothrow_t"
#define ALIGNED "St11align_val_t"

typedef void *NewFunction(size_t size, size_t second, const void *third);
typedef void DeleteFunction(void *pointer, size_t alignment);

/* The functions that all other forms are defined by, [array][aligned], as the program's calls find them. */
static const char *const new_names[2][2] = {{"_Znwm", "_Znwm" ALIGNED}, {"_Znam", "_Znam" ALIGNED}};
static const char *const delete_names[2][2] = {{"_ZdlPv", "_ZdlPv" ALIGNED}, {"_ZdaPv", "_ZdaPv" ALIGNED}};
static const char *const other_names[] = {"_ZdlPvm", "_ZdaPvm", "_Znwm" NOTHROW, "_Znam" NOTHROW};

static NewFunction *program_new[2][2];
static DeleteFunction *program_delete[2][2];
static bool replaced;
static void *(*program_malloc)(size_t), *(*program_aligned_alloc)(size_t, size_t), (*program_free)(void *);

static void *own_definition(const char *name)
{
    if (next_we_are_first(name))
        return NULL;
    replaced = true;
    return dynamic_search(dynamic_first(), name, NULL);
}

void operators_init(void)
{
    for (size_t i = 0; i < 4; i++) {
        program_new[i / 2][i % 2] = own_definition(new_names[i / 2][i % 2]);
        program_delete[i / 2][i % 2] = own_definition(delete_names[i / 2][i % 2]);
    }
    for (size_t i = 0; i < COUNT_OF(other_names); i++)
        own_definition(other_names[i]);
    program_malloc = own_definition("malloc");
    program_aligned_alloc = own_definition("aligned_alloc");
    program_free = own_definition("free");
}

bool operators_replaced(void)
{
    return replaced;
}

/* A C++ runtime that is linked in, even one that is stripped and hidden, brings the name of std::bad_alloc's type. */
static bool holds_own_operators(const LinkMap *map)
{
    static const char type_name[] = "St9bad_alloc";
    size_t count;
    const Elf64_Phdr *segments = dynamic_segments(map, &count);
    for (size_t i = 0; i < count; i++) {
        const char *at = (const char *)(map->l_addr + segments[i].p_vaddr), *end = at + segments[i].p_filesz;
        if (segments[i].p_type != PT_LOAD || (segments[i].p_flags & (PF_W | PF_R)) != PF_R)
            continue;
        for (; (at = memmem(at, (size_t)(end - at), type_name, sizeof type_name)); at++)
            if (!at[-1] || !strchr("IVSNKRP", at[-1])) /* not the end of a longer mangled name */
                return true;
    }
    return dynamic_find(map, "_Znwm") || dynamic_find(map, "_ZdlPv");
}

bool operators_may_hide_in(const Stack *stack)
{
    if (stack->count == 0 || stack_modules(stack)[0] == MODULE_NONE)
        return true;
    Module *module = module_get(stack_modules(stack)[0]);
    const LinkMap *map = module->map;
    if (module->operators == OPERATORS_UNKNOWN && map)
        module->operators = holds_own_operators(map) ? OPERATORS_PRIVATE : OPERATORS_SHARED;
    return module->operators != OPERATORS_SHARED;
}

typedef struct {
    const char *name;
    NewFunction *function;
} RuntimeSearch;

/* Runs under the loader's lock, so the list holds still. */
static int search_runtime(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)info, (void)size;
    RuntimeSearch *search = data;
    for (const LinkMap *map = dynamic_agent()->l_next; map && !search->function; map = map->l_next)
        if (dynamic_find(map, "_ZSt15get_new_handlerv") && dynamic_find(map, search->name))
            search->function = dynamic_address(map, dynamic_find(map, search->name));
    return 1;
}

/* The C++ runtime's version of an operator. It calls the new-handler, throws and catches, which C cannot, and gets its
 * memory from malloc. */
static COLD void *ask_runtime(const char *name, size_t size, size_t alignment, bool throws)
{
    RuntimeSearch search = {.name = name};
    dl_iterate_phdr(search_runtime, &search);
    static const char tag;
    if (search.function)
        return search.function(size, alignment ? alignment : (size_t)&tag, &tag);
    if (throws)
        abort();
    return NULL;
}

/* The standard defines new[] by new and the nothrow forms by the throwing ones, so a program may replace only those. */
static NOINLINE void *new_as_replaced(const char *name, size_t size, size_t alignment, bool array, bool throws,
                                      Stack *stack)
{
    NewFunction *own =
        program_new[array][alignment != 0] ? program_new[array][alignment != 0] : program_new[0][alignment != 0];
    if (own)
        return throws ? own(size, alignment, NULL) : ask_runtime(name, size, alignment, false);
    void *block = alignment && program_aligned_alloc
                      ? program_aligned_alloc(alignment, align_up(max_u64(size, 1), alignment))
                  : !alignment && program_malloc ? program_malloc(max_u64(size, 1))
                                                 : heap_allocate_aligned(size, alignment, FAMILY_MALLOC, stack);
    return block ? block : ask_runtime(name, size, alignment, throws);
}

ALWAYS_INLINE void *new_block(const char *name, size_t size, size_t alignment, bool array, bool throws, Stack *stack)
{
    if (unlikely(replaced))
        return new_as_replaced(name, size, alignment, array, throws, stack);
    Family family = array ? FAMILY_NEW_ARRAY : FAMILY_NEW;
    void *block =
        alignment ? heap_allocate_aligned(size, alignment, family, stack) : heap_allocate(size, family, stack);
    /* If the handler finds memory, it comes from the runtime's malloc, which any family may release. */
    return likely(block) ? block : ask_runtime(name, size, alignment, throws);
}

static NOINLINE void delete_as_replaced(void *pointer, size_t alignment, bool array, Stack *stack)
{
    DeleteFunction *own = program_delete[array][alignment != 0] ? program_delete[array][alignment != 0]
                                                                : program_delete[0][alignment != 0];
    if (own)
        own(pointer, alignment);
    else if (program_free)
        program_free(pointer);
    else if (pointer)
        heap_release(pointer, FAMILY_MALLOC, ANY_SIZE, stack);
}

ALWAYS_INLINE void delete_block(void *pointer, size_t size, size_t alignment, bool array, Stack *stack)
{
    if (unlikely(replaced))
        delete_as_replaced(pointer, alignment, array, stack);
    else if (pointer)
        heap_release(pointer, array ? FAMILY_NEW_ARRAY : FAMILY_NEW, size, stack);
}

/* A std::nothrow_t argument comes last and is never read, so it is left out of the parameters. */
#define DEFINE_NEW(name, symbol, array, throws, alignment, ...)                                                    \
    EXPORT_AS(symbol, void *, name, __VA_ARGS__)                                                                   \
    {                                                                                                              \
        return new_block(symbol, size, alignment, array, throws, CALLER_STACK((array) ? API_NEW_ARRAY : API_NEW)); \
    }

#define DEFINE_DELETE(name, symbol, array, size, alignment, ...)                                              \
    EXPORT_AS(symbol, void, name, __VA_ARGS__)                                                                \
    {                                                                                                         \
        heap_prefetch(pointer);                                                                               \
        delete_block(pointer, size, alignment, array, CALLER_STACK((array) ? API_DELETE_ARRAY : API_DELETE)); \
    }

#define DEFINE_OPERATORS(kind, new_symbol, delete_symbol, array)                                                 \
    DEFINE_NEW(kind##_new, new_symbol, array, true, 0, size_t size)                                              \
    DEFINE_NEW(kind##_new_nothrow, new_symbol NOTHROW, array, false, 0, size_t size)                             \
    DEFINE_NEW(kind##_new_aligned, new_symbol ALIGNED, array, true, alignment, size_t size, size_t alignment)    \
    DEFINE_NEW(kind##_new_aligned_nothrow, new_symbol ALIGNED NOTHROW, array, false, alignment, size_t size,     \
               size_t alignment)                                                                                 \
    DEFINE_DELETE(kind##_delete, delete_symbol, array, ANY_SIZE, 0, void *pointer)                               \
    DEFINE_DELETE(kind##_delete_nothrow, delete_symbol NOTHROW, array, ANY_SIZE, 0, void *pointer)               \
    DEFINE_DELETE(kind##_delete_sized, delete_symbol "m", array, size, 0, void *pointer, size_t size)            \
    DEFINE_DELETE(kind##_delete_aligned, delete_symbol ALIGNED, array, ANY_SIZE, alignment, void *pointer,       \
                  size_t alignment)                                                                              \
    DEFINE_DELETE(kind##_delete_aligned_nothrow, delete_symbol ALIGNED NOTHROW, array, ANY_SIZE, alignment,      \
                  void *pointer, size_t alignment)                                                               \
    DEFINE_DELETE(kind##_delete_sized_aligned, delete_symbol "m" ALIGNED, array, size, alignment, void *pointer, \
                  size_t size, size_t alignment)

DEFINE_OPERATORS(scalar, "_Znwm", "_ZdlPv", false)
DEFINE_OPERATORS(array, "_Znam", "_ZdaPv", true)
