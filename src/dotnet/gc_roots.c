#include "dotnet/gc_roots.h"

#include <stdlib.h>

#include "base/progress.h"
#include "dotnet/gc_pattern.h"
#include "dotnet/loader.h"

enum { SOS_HANDLES = 61, SOS_STACK_REFERENCES = 79, ENUMERATOR_NEXT = 6 };
enum { MAP_OF_TYPES = 0 };
enum { BATCH = 1024, MAX_ENUMERATED = 64 * MIB, REFERENCE_PINS = 2, SOURCE_IS_CODE = 0 };

typedef struct {
    Address domain;
    Address address;
    Address dependent;
    uint32_t kind;
    uint32_t is_strong;
    uint32_t unused[3];
} SosHandle;

typedef struct {
    uint32_t unused[3];
    Address slot;
    Address object;
    uint32_t flags;
    uint32_t source_kind;
    Address source;
    Address stack_pointer;
} SosStackReference;

const char *handle_kind_name(HandleKind kind)
{
    static const char *const names[HANDLE_KIND_COUNT] = {
        "WeakShort",           "WeakLong",  "Strong",      "Pinned",   "Variable",
        "RefCounted",          "Dependent", "AsyncPinned", "SizedRef", "WeakWinRT",
        "WeakInteriorPointer", "Other"};
    return names[kind];
}

/* Fills `items` with up to BATCH more. Returns how many. */
static size_t next_batch(Runtime *runtime, DacObject enumerator, DacArgument items, size_t so_far)
{
    uint32_t count;
    return so_far < MAX_ENUMERATED && progress_step("finding the roots", 0, 0) &&
                   DAC_CALL(runtime->dac, enumerator, ENUMERATOR_NEXT, VALUE(BATCH), items, OUT(&count)) >= 0
               ? min_u64(count, BATCH)
               : 0;
}

static Error *end_enumeration(Runtime *runtime, DacObject enumerator)
{
    dac_release(runtime->dac, enumerator);
    return dac_failure(runtime->dac) ? error_create(0, "%s", dac_failure(runtime->dac)) : progress_error();
}

Error *gc_handles_read(Runtime *runtime, GcHandles *handles)
{
    *handles = (GcHandles){0};
    DacObject enumerator;
    if (!SOS_CALL(runtime, SOS_HANDLES, OUT(&enumerator)))
        return runtime_error(runtime, "the table of handles cannot be read");
    AUTO_FREE SosHandle *batch = allocate(BATCH, sizeof *batch);
    for (size_t count; (count = next_batch(runtime, enumerator, OUT_ARRAY(batch, BATCH), handles->count));)
        for (const SosHandle *at = batch; at < batch + count; at++)
            *VECTOR_ADD(handles) =
                (GcHandle){at->address, runtime_number(runtime, at->address, sizeof(Address)),
                           at->kind == HANDLE_DEPENDENT ? at->dependent : 0,
                           (HandleKind)min_u64(at->kind, HANDLE_OTHER), at->is_strong && at->kind != HANDLE_DEPENDENT};
    return end_enumeration(runtime, enumerator);
}

Error *gc_stack_references(Runtime *runtime, int inner_tid, StackReferences *references)
{
    *references = (StackReferences){0};
    DacObject enumerator;
    if (!SOS_CALL(runtime, SOS_STACK_REFERENCES, VALUE(inner_tid), OUT(&enumerator)))
        return runtime_error(runtime, "the references on a stack cannot be read");
    AUTO_FREE SosStackReference *batch = allocate(BATCH, sizeof *batch);
    for (size_t count; (count = next_batch(runtime, enumerator, OUT_ARRAY(batch, BATCH), references->count));)
        for (const SosStackReference *at = batch; at < batch + count; at++)
            *VECTOR_ADD(references) = (StackReference){
                at->slot, at->object, at->source_kind == SOURCE_IS_CODE ? at->source : 0, at->flags & REFERENCE_PINS};
    return end_enumeration(runtime, enumerator);
}

typedef struct {
    Runtime *runtime;
    ManagedThreads threads;
    Index seen;
    StaticSlots slots;
} StaticSearch;

static void add_field(StaticSearch *search, const ManagedField *field)
{
    Address slot = static_address(search->runtime, field);
    if (slot)
        *VECTOR_ADD(&search->slots) = (StaticSlot){slot, field, 0};
    for (size_t i = 0; field->is_thread_static && i < search->threads.count; i++) {
        const ManagedThread *thread = &search->threads.items[i];
        slot = thread->data.inner_tid ? thread_static_address(search->runtime, field, thread->address) : 0;
        if (slot)
            *VECTOR_ADD(&search->slots) = (StaticSlot){slot, field, (int)thread->data.inner_tid};
    }
}

/* Most types have no statics, and one call tells. */
static bool has_statics(Runtime *runtime, Address method_table)
{
    struct {
        uint16_t instance;
        uint16_t statics;
        uint64_t unused[2];
    } counts;
    return SOS_CALL(runtime, SOS_TYPE_FIELDS, VALUE(method_table), OUT(&counts)) && counts.statics > 0;
}

static void add_type(StaticSearch *search, Address method_table)
{
    Runtime *runtime = search->runtime;
    size_t count = search->seen.count;
    if (index_intern(&search->seen, method_table, count) != count || !progress_step("finding the statics", 0, 0) ||
        !has_statics(runtime, method_table) || type_loader_handle(runtime, method_table))
        return;
    ManagedType *type = type_at(runtime, method_table);
    const ManagedFields *fields = type ? type_fields(runtime, type) : &(ManagedFields){0};
    VECTOR_EACH (field, fields)
        if (field->owner == method_table && (field->is_static || field->is_thread_static) &&
            (element_is_reference(field->element) || field->element == ELEMENT_VALUE_TYPE))
            add_field(search, field);
}

StaticSlots gc_static_slots(Runtime *runtime, const AddressList *more_types)
{
    StaticSearch search = {runtime, .threads = runtime_threads(runtime, NULL)};
    const AddressList *modules = loader_modules(runtime);
    VECTOR_EACH (module, modules) {
        VisitList types = {0};
        (void)SOS_CALL(runtime, SOS_MODULE_MAP, VALUE(MAP_OF_TYPES), VALUE(*module), VISITOR(&types), VALUE(0));
        VECTOR_EACH (type, &types)
            add_type(&search, type->words[1]);
        free(types.items);
    }
    VECTOR_EACH (type, more_types)
        add_type(&search, *type);
    free(search.threads.items);
    index_deinit(&search.seen);
    return search.slots;
}
