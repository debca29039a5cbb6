/* Gathers the roots of the managed heap, and names them. */
#include "heap/managed/state.h"

#include <stdlib.h>

#include "base/progress.h"
#include "dotnet/type_name.h"
#include "heap/roots.h"

enum { MAX_SCANNED_STACK = 16 * MIB };

/* Takes over the name. */
static void add_root(ManagedHeap *heap, HeapRoot root, Address value)
{
    *VECTOR_ADD(&heap->roots) = (ManagedRoot){root, value};
}

static void note_failure(ManagedHeap *heap, Error *error)
{
    if (error)
        text_list_add_once(&heap->subject->notes, format_text("some roots are missing: %s", error->message));
    heap->provider.why_unjudged = error ? "not all roots are known" : heap->provider.why_unjudged;
    error_destroy(error);
}

static bool make_special(ManagedHeap *heap, Address address, GraphBlock *block)
{
    bool is_there = managed_find(heap, address, block);
    if (is_there)
        heap->objects.items[block->number] |= OBJECT_IS_SPECIAL;
    return is_there;
}

static int outer_tid(const ManagedHeap *heap, int inner_tid)
{
    const SubjectThread *thread = inner_tid ? subject_inner_thread(heap->subject, inner_tid) : NULL;
    return thread ? thread->thread.tid : inner_tid;
}

/* Since .NET 9, nothing that the DAC lists leads to the array with a thread's statics. */
static void add_static(ManagedHeap *heap, const StaticSlot *at)
{
    Runtime *runtime = heap->runtime;
    Address value = runtime_number(runtime, at->slot, sizeof value);
    GraphBlock holder;
    int tid = outer_tid(heap, at->inner_tid);
    if (!value || !make_special(heap, at->slot, &holder) ||
        index_intern(&heap->static_slots, at->slot, heap->roots.count) != heap->roots.count)
        return;
    const char *owner = type_name(runtime, type_at(runtime, at->field->owner));
    add_root(heap,
             (HeapRoot){tid ? ROOT_THREAD_STATIC : ROOT_STATIC, at->slot, tid,
                        at->field->name ? format_text("%s.%s", owner, at->field->name)
                                        : format_text("%s.<field %08x>", owner, at->field->token)},
             value);
    if (tid)
        add_root(heap, (HeapRoot){root_kind_name(ROOT_THREAD_LOCAL), .tid = tid}, holder.range.start);
}

static void add_statics(ManagedHeap *heap)
{
    AddressList types = {0};
    VECTOR_EACH (type, &heap->types)
        *VECTOR_ADD(&types) = type->type->address;
    StaticSlots slots = gc_static_slots(heap->runtime, &types);
    VECTOR_EACH (slot, &slots)
        add_static(heap, slot);
    free(slots.items);
    free(types.items);
}

static int compare_handles(const void *a, const void *b)
{
    const GcHandle *left = a, *right = b;
    return left->kind != right->kind ? (int)left->kind - (int)right->kind
                                     : (left->object > right->object) - (left->object < right->object);
}

/* All of one kind come in a row, and so are one root. */
static void add_handles(ManagedHeap *heap)
{
    GcHandles handles;
    GraphBlock block;
    note_failure(heap, gc_handles_read(heap->runtime, &handles));
    if (handles.count > 0)
        qsort(handles.items, handles.count, sizeof(GcHandle), compare_handles);
    VECTOR_EACH (handle, &handles) {
        if (handle->is_strong)
            add_root(heap,
                     (HeapRoot){ROOT_HANDLE, handle->address, 0, format_text("(%s)", handle_kind_name(handle->kind))},
                     handle->object);
        if (handle->dependent && make_special(heap, handle->object, &block))
            *VECTOR_ADD(&heap->dependencies) = (Dependency){handle->object, handle->dependent};
    }
    free(handles.items);
}

static char *method_at(Runtime *runtime, Address code)
{
    Address method = 0;
    AUTO_FREE char *raw = code && SOS_CALL(runtime, SOS_METHOD_AT, VALUE(code), OUT(&method))
                              ? runtime_name(runtime, SOS_METHOD_NAME, method)
                              : NULL;
    return raw ? readable_type_name(raw) : NULL;
}

static void add_frames(ManagedHeap *heap, int inner_tid)
{
    StackReferences references;
    note_failure(heap, gc_stack_references(heap->runtime, inner_tid, &references));
    AUTO_FREE char *method = NULL;
    Address code = 0;
    VECTOR_EACH (reference, &references) {
        if (reference->code != code) {
            free(method);
            method = method_at(heap->runtime, code = reference->code);
        }
        add_root(heap,
                 (HeapRoot){root_kind_name(ROOT_STACK), reference->slot, outer_tid(heap, inner_tid), copy_text(method)},
                 reference->object);
    }
    free(references.items);
}

static void add_guess(ManagedHeap *heap, int tid, Address slot, Address value)
{
    GraphBlock block;
    if (managed_find(heap, value, &block) && block.range.start == value)
        add_root(heap, (HeapRoot){"possibly the stack", slot, tid, NULL}, value);
}

/* The runtime knows a frame's references only at certain instructions, and a running thread may be at any. */
static void add_guesses(ManagedHeap *heap, const SubjectThread *thread)
{
    const Registers *registers = &thread->thread.registers;
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (register_known(registers, i))
            add_guess(heap, thread->thread.tid, 0, registers->values[i]);
    Range stack = subject_live_stack(heap->subject, thread);
    size_t size = min_u64(stack.end - stack.start, MAX_SCANNED_STACK);
    AUTO_FREE Address *words = allocate(size, 1);
    size = target_read(heap->subject->target, stack.start, words, size);
    for (size_t i = 0; i < size / sizeof *words; i++)
        add_guess(heap, thread->thread.tid, stack.start + i * sizeof *words, words[i]);
}

static void add_threads(ManagedHeap *heap)
{
    ManagedThreads threads = runtime_threads(heap->runtime, NULL);
    VECTOR_EACH (managed, &threads) {
        const SubjectThread *thread = subject_inner_thread(heap->subject, (int)managed->data.inner_tid);
        if (thread)
            add_frames(heap, thread->inner_tid);
        if (thread && managed->data.is_cooperative)
            add_guesses(heap, thread);
    }
    free(threads.items);
}

static void add_finalizer_queues(ManagedHeap *heap)
{
    VECTOR_EACH (queue, &heap->layout.queues) {
        AddressList ready = gc_queue_read(heap->runtime, queue->ready);
        for (size_t i = 0; i < ready.count; i++)
            add_root(heap, (HeapRoot){ROOT_FINALIZER, .slot = queue->ready.start + i * WORD_BYTES}, ready.items[i]);
        free(ready.items);
    }
}

void managed_need_roots(ManagedHeap *heap)
{
    if (heap->has_roots)
        return;
    add_statics(heap);
    add_threads(heap);
    add_handles(heap);
    add_finalizer_queues(heap);
    heap->has_roots = !progress_is_cancelled();
    if (!heap->has_roots)
        managed_drop_roots(heap);
}

void managed_drop_roots(ManagedHeap *heap)
{
    VECTOR_EACH (root, &heap->roots)
        free(root->root.name);
    heap->roots.count = heap->dependencies.count = 0;
    index_deinit(&heap->static_slots);
    heap->static_slots = (Index){0};
}
