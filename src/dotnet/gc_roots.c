#include "dotnet/gc_roots.h"

#include <stdlib.h>

#include "base/progress.h"
#include "base/system.h"
#include "base/text.h"
#include "dotnet/gc_pattern.h"
#include "dotnet/loader.h"

enum { SOS_HANDLES = 61, SOS_STACK_REFERENCES = 79 };
enum { MAP_OF_TYPES = 0, REFERENCE_PINS = 2, SOURCE_IS_CODE = 0 };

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

static void add_handle(void *handles, const void *item)
{
    const SosHandle *handle = item;
    bool is_dependent = handle->kind == HANDLE_DEPENDENT;
    *VECTOR_ADD((GcHandles *)handles) =
        (GcHandle){handle->address, 0, is_dependent ? handle->dependent : 0,
                   (HandleKind)min_u64(handle->kind, HANDLE_OTHER), handle->is_strong && !is_dependent};
}

/* Neighbours in the list are mostly neighbours in memory. */
static void read_targets(Runtime *runtime, GcHandles *handles)
{
    Address page[PAGE_BYTES / sizeof(Address)];
    Range held = {0};
    VECTOR_EACH (handle, handles) {
        if (!range_holds(held, handle->address)) {
            held.start = align_down(handle->address, PAGE_BYTES);
            held.end = held.start + align_down(runtime_read(runtime, held.start, page, sizeof page), sizeof *page);
        }
        handle->object = range_holds(held, handle->address) ? page[(handle->address - held.start) / sizeof *page] : 0;
    }
}

Error *gc_handles_read(Runtime *runtime, GcHandles *handles)
{
    *handles = (GcHandles){0};
    DacObject enumerator = 0;
    if (!SOS_CALL(runtime, SOS_HANDLES, OUT(&enumerator)))
        return runtime_error(runtime, "the table of handles cannot be read");
    Error *error = runtime_enumerate(runtime, enumerator, sizeof(SosHandle), add_handle, handles);
    read_targets(runtime, handles);
    return error;
}

void gc_handles_deinit(GcHandles *handles)
{
    free(handles->items);
}

static void add_stack_reference(void *references, const void *item)
{
    const SosStackReference *at = item;
    *VECTOR_ADD((StackReferences *)references) =
        (StackReference){at->slot, at->object, at->source_kind == SOURCE_IS_CODE ? at->source : 0,
                         at->flags & REFERENCE_PINS, at->source_kind == SOURCE_IS_CODE ? 0 : at->source};
}

Error *gc_stack_references(Runtime *runtime, int inner_tid, StackReferences *references)
{
    *references = (StackReferences){0};
    DacObject enumerator = 0;
    if (!SOS_CALL(runtime, SOS_STACK_REFERENCES, VALUE(inner_tid), OUT(&enumerator)))
        return runtime_error(runtime, "the references on a stack cannot be read");
    return runtime_enumerate(runtime, enumerator, sizeof(SosStackReference), add_stack_reference, references);
}

Error *gc_pinned_read(Runtime *runtime, AddressList *pinned)
{
    *pinned = (AddressList){0};
    CLEANUP(gc_handles_deinit) GcHandles handles;
    Error *error = gc_handles_read(runtime, &handles);
    VECTOR_EACH (handle, &handles)
        if (handle->kind == HANDLE_PINNED || handle->kind == HANDLE_ASYNC_PINNED)
            *VECTOR_ADD(pinned) = handle->object;
    ManagedThreads threads = runtime_threads(runtime, NULL);
    VECTOR_EACH (thread, &threads) {
        StackReferences references = {0};
        if (!error && thread->data.inner_tid)
            error = gc_stack_references(runtime, (int)thread->data.inner_tid, &references);
        VECTOR_EACH (reference, &references)
            if (reference->pins)
                *VECTOR_ADD(pinned) = reference->object;
        free(references.items);
    }
    free(threads.items);
    return error;
}

bool stack_reference_is_in(Runtime *runtime, const StackReference *reference, const char *method)
{
    Address address;
    bool is_known = reference->code ? SOS_CALL(runtime, SOS_METHOD_AT, VALUE(reference->code), OUT(&address))
                                    : SOS_CALL(runtime, SOS_METHOD_OF_FRAME, VALUE(reference->frame), OUT(&address));
    AUTO_FREE char *name = is_known ? runtime_name(runtime, SOS_METHOD_NAME, address) : NULL;
    return name && text_after(name, method);
}

typedef struct {
    Runtime *runtime;
    ManagedThreads threads;
    Index seen;
    StaticSlots slots;
    bool only_learns;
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
    } counts = {0};
    return SOS_CALL(runtime, SOS_TYPE_FIELDS, VALUE(method_table), OUT(&counts)) && counts.statics > 0;
}

static void add_type(StaticSearch *search, Address method_table)
{
    Runtime *runtime = search->runtime;
    size_t count = search->seen.count;
    if (index_intern(&search->seen, method_table, count) != count || !progress_step("finding the statics", 0, 0))
        return;
    ManagedType *type = type_if_known(runtime, method_table);
    if (!(type && type->has_lasting_statics) &&
        (!has_statics(runtime, method_table) || type_loader_handle(runtime, method_table)))
        return;
    if (!(type = type_at(runtime, method_table)))
        return;
    type->has_lasting_statics = true;
    const ManagedFields *fields = type_fields(runtime, type);
    VECTOR_EACH (field, fields)
        if (!search->only_learns && field->owner == method_table && (field->is_static || field->is_thread_static) &&
            (element_is_reference(field->element) || field->element == ELEMENT_VALUE_TYPE))
            add_field(search, field);
    if (search->only_learns)
        type_name(runtime, type);
}

/* It spares a question to the DAC about each of thousands of types. */
static bool may_have_references(Metadata *metadata, Token type)
{
    if (!metadata || !metadata_has(metadata, type))
        return true;
    metadata_begin(metadata);
    RowList fields = metadata_list(metadata, type, TYPE_DEF_FIELDS);
    for (Token field; (field = metadata_next(metadata, &fields));) {
        if ((metadata_number(metadata, field, FIELD_FLAGS) &
             (FIELD_IS_STATIC | FIELD_IS_CONSTANT | FIELD_IS_IN_FILE)) != FIELD_IS_STATIC)
            continue;
        Cursor signature = metadata_blob(metadata, field, FIELD_SIGNATURE);
        uint64_t element = cursor_unsigned(&signature, 2) >> 8;
        if (element > ELEMENT_R8)
            return true;
    }
    return metadata->failed;
}

static void add_module(StaticSearch *search, Address module)
{
    Runtime *runtime = search->runtime;
    VisitList types = {0};
    (void)SOS_CALL(runtime, SOS_MODULE_MAP, VALUE(MAP_OF_TYPES), VALUE(module), VISITOR(&types), VALUE(0));
    Metadata *metadata = types.count ? loader_metadata(runtime, loader_module(runtime, module)) : NULL;
    VECTOR_EACH (type, &types)
        if (may_have_references(metadata, token_of(TABLE_TYPE_DEF, (uint32_t)type->words[0])))
            add_type(search, type->words[1]);
    free(types.items);
}

static void add_if_promising(StaticSearch *search, const ManagedType *type)
{
    if (type && !type->data.component_size &&
        may_have_references(loader_metadata(search->runtime, loader_module(search->runtime, type->data.module)),
                            type->data.token))
        add_type(search, type->address);
}

void gc_learn_static_types(Runtime *runtime)
{
    StaticSearch search = {runtime, .only_learns = true};
    const AddressList *modules = loader_modules(runtime);
    VECTOR_EACH (module, modules)
        add_module(&search, *module);
    index_deinit(&search.seen);
}

StaticSlots gc_static_slots(Runtime *runtime, const AddressList *more_types)
{
    StaticSearch search = {runtime, .threads = runtime_threads(runtime, NULL)};
    const AddressList *modules = loader_modules(runtime);
    VECTOR_EACH (module, modules)
        add_module(&search, *module);
    VECTOR_EACH (type, more_types)
        add_if_promising(&search, type_at(runtime, *type));
    free(search.threads.items);
    index_deinit(&search.seen);
    return search.slots;
}
