#include "waits/awaits.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/progress.h"
#include "base/text.h"

enum { TASK_IS_COMPLETED = 0x1600000, MAX_WRAPPERS = 8, MAX_CONTINUATIONS = 16 * MIB, MAX_AWAITER_BYTES = 64 };

typedef enum { IS_OTHER, IS_TASK, IS_SEMAPHORE, IS_LIST } Sort;

typedef struct {
    AwaitGraph *graph;
    bool with_completed;
    Index sorts;
    uint64_t last_label;
    Sort last_sort;
    AddressList semaphores;
} Search;

static bool is_task(Runtime *runtime, ManagedType *type)
{
    return type_is_a(runtime, type, "System.Threading.Tasks.Task");
}

static Sort sort_of(Search *search, Address method_table)
{
    size_t known = index_find(&search->sorts, method_table);
    if (known != NOT_INDEXED)
        return (Sort)known;
    Runtime *runtime = search->graph->runtime;
    ManagedType *type = type_at(runtime, method_table);
    return (Sort)index_intern(&search->sorts, method_table,
                              is_task(runtime, type)                                        ? IS_TASK
                              : type_is_a(runtime, type, "System.Threading.SemaphoreSlim")  ? IS_SEMAPHORE
                              : type_is_a(runtime, type, "System.Collections.Generic.List") ? IS_LIST
                                                                                            : IS_OTHER);
}

static size_t add_await(AwaitGraph *graph, Instance object, bool is_completed)
{
    Runtime *runtime = graph->runtime;
    size_t place = index_intern(&graph->places, object.object, graph->awaits.count);
    if (place < graph->awaits.count)
        return place;
    Instance machine = field_instance(runtime, object, "StateMachine");
    *VECTOR_ADD(&graph->awaits) =
        (Await){object, machine, (int)field_number(runtime, machine, "<>1__state"), .is_completed = is_completed};
    return place;
}

static bool has_completed(Runtime *runtime, Instance task)
{
    return field_number(runtime, task, "m_stateFlags") & TASK_IS_COMPLETED;
}

static void consider(void *context, const GraphEntry *entry)
{
    Search *search = context;
    if (entry->label != search->last_label)
        search->last_sort = sort_of(search, search->last_label = entry->label);
    if (search->last_sort == IS_SEMAPHORE)
        *VECTOR_ADD(&search->semaphores) = entry->block.range.start;
    if (search->last_sort != IS_TASK || progress_is_cancelled())
        return;
    Instance task = object_at(search->graph->runtime, entry->block.range.start);
    bool is_completed = has_completed(search->graph->runtime, task);
    if (task.type && (search->with_completed || !is_completed))
        add_await(search->graph, task, is_completed);
}

/* Between a task and the one that goes on after it there may be delegates, and objects that choose a scheduler. */
static Instance unwrap(Search *search, Instance continuation)
{
    static const char *const fields[] = {"m_task", "m_action", "_target", "_continuation"};
    Runtime *runtime = search->graph->runtime;
    for (size_t depth = 0; depth < MAX_WRAPPERS && sort_of(search, continuation.type->address) != IS_TASK; depth++) {
        Instance inner = {0};
        for (size_t i = 0; !inner.object && i < COUNT_OF(fields); i++)
            inner = field_instance(runtime, continuation, fields[i]);
        if (!inner.type || !inner.object || !text_after(type_name(runtime, continuation.type), "System."))
            break;
        continuation = inner;
    }
    return continuation;
}

static void add_link(Search *search, Instance continuation)
{
    AwaitGraph *graph = search->graph;
    if (!continuation.type || continuation.type->address == graph->runtime->globals.object)
        return; /* a bare object stands in for those that have run */
    continuation = unwrap(search, continuation);
    size_t place = index_find(&graph->places, continuation.object);
    bool is_completed = place == NOT_INDEXED && has_completed(graph->runtime, continuation);
    if (is_completed && !search->with_completed)
        return;
    place = place == NOT_INDEXED ? add_await(graph, continuation, is_completed) : place;
    graph->awaits.items[place].is_continuation = true;
    *VECTOR_ADD(&graph->links) = place;
}

static void link_continuations(Search *search, size_t place)
{
    AwaitGraph *graph = search->graph;
    Runtime *runtime = graph->runtime;
    size_t first = graph->links.count;
    Instance next = field_instance(runtime, graph->awaits.items[place].object, "m_continuationObject");
    if (next.type && sort_of(search, next.type->address) == IS_LIST) {
        ArrayLayout items = array_layout(runtime, field_instance(runtime, next, "_items"));
        size_t count = min_u64(min_u64((uint64_t)field_number(runtime, next, "_size"), items.count), MAX_CONTINUATIONS);
        for (size_t i = 0; i < count && !progress_is_cancelled(); i++)
            add_link(search, array_item(runtime, &items, i));
    } else {
        add_link(search, next);
    }
    graph->awaits.items[place].first_next = first;
    graph->awaits.items[place].next_count = graph->links.count - first;
}

static void mark_queue(AwaitGraph *graph, Address semaphore)
{
    Runtime *runtime = graph->runtime;
    Instance node = field_instance(runtime, object_at(runtime, semaphore), "m_asyncHead");
    for (size_t place; node.object && (place = index_find(&graph->places, node.object)) != NOT_INDEXED &&
                       !graph->awaits.items[place].semaphore;
         node = field_instance(runtime, node, "Next"))
        graph->awaits.items[place].semaphore = semaphore;
}

AwaitGraph await_graph_take(Runtime *runtime, const HeapGraph *objects, bool with_completed)
{
    AwaitGraph graph = {.runtime = runtime};
    Search search = {.graph = &graph, .with_completed = with_completed};
    runtime_keep_pages(runtime);
    objects->each(objects, consider, &search);
    for (size_t place = 0; place < graph.awaits.count && !progress_is_cancelled(); place++)
        link_continuations(&search, place);
    VECTOR_EACH (semaphore, &search.semaphores)
        mark_queue(&graph, *semaphore);
    free(search.semaphores.items);
    runtime_drop_pages(runtime);
    index_deinit(&search.sorts);
    return graph;
}

void await_graph_deinit(AwaitGraph *graph)
{
    free(graph->awaits.items);
    free(graph->links.items);
    index_deinit(&graph->places);
}

/* The field that holds a generic method's state has System.__Canon for each class. The box's arguments are exact. */
const char *await_name(const AwaitGraph *graph, const Await *await)
{
    enum { MACHINE_ARGUMENT = 1 };
    ManagedType *machine = await->machine.type;
    if (!machine)
        return type_name(graph->runtime, await->object.type);
    const char *name = type_name(graph->runtime, machine);
    ManagedType *exact =
        strstr(name, "System.__Canon") ? type_argument(graph->runtime, await->object.type, MACHINE_ARGUMENT) : NULL;
    return exact && exact->data.token == machine->data.token ? type_name(graph->runtime, exact) : name;
}

static bool is_zero(Runtime *runtime, Instance value)
{
    uint8_t bytes[MAX_AWAITER_BYTES] = {0}, zeros[MAX_AWAITER_BYTES] = {0};
    runtime_read(runtime, value.fields, bytes, min_u64(value.type->data.base_size - 2 * sizeof(Address), sizeof bytes));
    return memcmp(bytes, zeros, sizeof bytes) == 0;
}

/* The compiler has a field for each type of awaiter, and clears it when the method goes on. */
Instance await_awaiter(const AwaitGraph *graph, const Await *await)
{
    Runtime *runtime = graph->runtime;
    if (!await->machine.type || await->state < 0)
        return (Instance){0};
    Instance only = {0};
    size_t count = 0;
    const ManagedFields *fields = type_fields(runtime, await->machine.type);
    VECTOR_EACH (field, fields) {
        if (!field->name || !text_after(field->name, "<>u__"))
            continue;
        only = field_instance(runtime, await->machine, field->name);
        if (only.type && (only.object || !is_zero(runtime, only)))
            return only;
        count++;
    }
    return count == 1 ? only : (Instance){0};
}

AwaitStack await_stack(AwaitGraph *graph, const Await *first)
{
    AwaitStack stack = {0}, pending = {0};
    graph->visits++;
    for (*VECTOR_ADD(&pending) = (AwaitFrame){first, 0}; pending.count > 0;) {
        AwaitFrame frame = pending.items[--pending.count];
        *VECTOR_ADD(&stack) = frame;
        for (size_t i = frame.await->next_count; i-- > 0;) {
            Await *next = &graph->awaits.items[graph->links.items[frame.await->first_next + i]];
            if (next->visit != graph->visits)
                *VECTOR_ADD(&pending) = (AwaitFrame){next, frame.depth + 1};
            next->visit = graph->visits;
        }
    }
    free(pending.items);
    return stack;
}

bool await_stack_has_method(const AwaitStack *stack)
{
    VECTOR_EACH (frame, stack)
        if (frame->await->machine.type)
            return true;
    return false;
}

static uint64_t shape_of(const AwaitStack *stack)
{
    uint64_t hash = stack->items->await->semaphore;
    VECTOR_EACH (frame, stack)
        hash = hash_word(hash_word(hash_word(hash, frame->await->object.type->address), frame->depth),
                         (uint64_t)frame->await->state);
    return hash;
}

static int compare_groups(const void *left, const void *right)
{
    const AwaitGroup *a = left, *b = right;
    const Await *x = a->stack.items->await, *y = b->stack.items->await;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count) : (x > y) - (x < y);
}

AwaitGroups await_groups(AwaitGraph *graph, AwaitFilter *filter, const void *context)
{
    AwaitGroups groups = {0};
    CLEANUP(index_deinit) Index places = {0};
    VECTOR_EACH (await, &graph->awaits) {
        if (await->is_continuation || progress_is_cancelled())
            continue;
        AwaitStack stack = await_stack(graph, await);
        size_t place =
            filter(graph, &stack, context) ? index_intern(&places, shape_of(&stack), groups.count) : NOT_INDEXED;
        if (place < groups.count)
            groups.items[place].count++;
        if (place == groups.count)
            *VECTOR_ADD(&groups) = (AwaitGroup){stack, 1};
        else
            free(stack.items);
    }
    if (groups.count > 0)
        qsort(groups.items, groups.count, sizeof *groups.items, compare_groups);
    return groups;
}

void await_groups_deinit(AwaitGroups *groups)
{
    VECTOR_EACH (group, groups)
        free(group->stack.items);
    free(groups->items);
}
