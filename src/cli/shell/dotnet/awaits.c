/* The command `dumpasync`. */
#include "cli/shell/shell.h"

#include <stdlib.h>
#include <string.h>

#include "cli/shell/dotnet/fields.h"
#include "waits/awaits.h"

enum { MAX_INDENTATION = 40 };

typedef struct {
    const char *address_word;
    const char *method_table_word;
    const char *type;
    bool tasks;
    bool completed;
    bool stats;
    bool coalesce;
    bool fields;
    Address address;
    Address method_table;
} Choices;

#define FIELD(field) .offset = offsetof(Choices, field)

static const Option options[] = {
    {"coalesce", NULL, "show equal stacks once, with their number", OPTION_FLAG, FIELD(coalesce)},
    {"stats", NULL, "count the frames by type", OPTION_FLAG, FIELD(stats)},
    {"type", "TEXT", "only stacks with a type whose name has this in it", OPTION_TEXT, FIELD(type)},
    {"address", "OBJECT", "only stacks with this object", OPTION_TEXT, FIELD(address_word)},
    {"addr", "OBJECT", "the same", OPTION_TEXT, FIELD(address_word)},
    {"methodtable", "MT", "only stacks with an object of this method table", OPTION_TEXT, FIELD(method_table_word)},
    {"mt", "MT", "the same", OPTION_TEXT, FIELD(method_table_word)},
    {"tasks", NULL, "also tasks that no async method waits for", OPTION_FLAG, 't', FIELD(tasks)},
    {"completed", NULL, "also completed tasks", OPTION_FLAG, 'c', FIELD(completed)},
    {"fields", NULL, "show each method's variables, which are the fields of its state", OPTION_FLAG, 'f',
     FIELD(fields)},
    {0},
};

static bool matches(const AwaitGraph *graph, const Await *await, const Choices *choices)
{
    return (choices->tasks || await->machine.type || choices->address || choices->method_table || choices->type) &&
           (!choices->address || await->object.object == choices->address) &&
           (!choices->method_table || await->object.type->address == choices->method_table) &&
           (!choices->type || strstr(type_name(graph->runtime, await->object.type), choices->type));
}

static bool is_chosen(const AwaitGraph *graph, const AwaitStack *stack, const void *choices)
{
    VECTOR_EACH (frame, stack)
        if (matches(graph, frame->await, choices))
            return true;
    return false;
}

static void write_frame(Sheet *sheet, const AwaitGraph *graph, const AwaitFrame *frame, size_t count, bool with_fields)
{
    const Await *await = frame->await;
    AUTO_FREE char *who = count ? format_text("[%zu]", count) : format_text("%016lx", await->object.object),
                   *state = await->machine.type ? format_text("%d", await->state)
                                                : copy_text(await->is_completed ? "done" : " "),
                   *queue =
                       await->semaphore ? format_text(", in the queue of %016lx", await->semaphore) : copy_text("");
    sheet_line(sheet, "%*s%s %016lx (%s) %s%s", 2 * (int)min_u64(frame->depth, MAX_INDENTATION), "", who,
               await->object.type->address, state, await_name(graph, await), queue);
    sheet_object(sheet, NULL, NULL);
    sheet_field(sheet, "address", NULL, ADDRESS(await->object.object));
    sheet_field(sheet, "method_table", NULL, ADDRESS(await->object.type->address));
    sheet_field(sheet, "type", NULL, TEXT(await_name(graph, await)));
    sheet_field(sheet, "depth", NULL, NUMBER(frame->depth));
    sheet_field(sheet, "state", NULL, await->machine.type ? NUMBER(await->state) : UNKNOWN);
    sheet_field(sheet, "completed", NULL, await->is_completed ? FLAG(true) : UNKNOWN);
    sheet_field(sheet, "semaphore", NULL, await->semaphore ? ADDRESS(await->semaphore) : UNKNOWN);
    if (with_fields && await->machine.type)
        write_managed_fields(sheet, graph->runtime, await->machine);
    sheet_end(sheet);
}

/* `count` is 0 for a single stack. */
static void write_stack(Sheet *sheet, const AwaitGraph *graph, const AwaitStack *stack, size_t number, size_t count,
                        bool with_fields)
{
    Instance awaiter = await_awaiter(graph, stack->items->await);
    const char *awaited = awaiter.type ? type_name(graph->runtime, awaiter.type) : NULL;
    sheet_object(sheet, NULL, NULL);
    sheet_line(sheet, "%s %zu", count ? "STACKS" : "STACK", number);
    if (awaited)
        sheet_line(sheet, "<< Awaiting: %s >>", awaited);
    sheet_field(sheet, "count", NULL, count ? NUMBER(count) : UNKNOWN);
    sheet_field(sheet, "awaiting", NULL, TEXT(awaited));
    sheet_list(sheet, "frames", NULL);
    VECTOR_EACH (frame, stack)
        write_frame(sheet, graph, frame, count, with_fields);
    sheet_end(sheet);
    sheet_end(sheet);
    sheet_line(sheet, "%s", "");
}

static size_t write_each(Sheet *sheet, AwaitGraph *graph, const Choices *choices)
{
    size_t count = 0;
    VECTOR_EACH (await, &graph->awaits) {
        if (await->is_continuation || sheet_is_abandoned(sheet))
            continue;
        AwaitStack stack = await_stack(graph, await);
        if (is_chosen(graph, &stack, choices))
            write_stack(sheet, graph, &stack, ++count, 0, choices->fields);
        free(stack.items);
    }
    return count;
}

static size_t write_groups(Sheet *sheet, AwaitGraph *graph, const Choices *choices)
{
    CLEANUP(await_groups_deinit) AwaitGroups groups = await_groups(graph, is_chosen, choices);
    VECTOR_EACH (group, &groups)
        write_stack(sheet, graph, &group->stack, (size_t)(group - groups.items) + 1, group->count, false);
    return groups.count;
}

typedef struct {
    const Await *first;
    size_t count;
} Tally;

static int compare_tallies(const void *left, const void *right)
{
    const Tally *a = left, *b = right;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count)
                                : (a->first > b->first) - (a->first < b->first);
}

static void write_statistics(Sheet *sheet, const AwaitGraph *graph, const Choices *choices)
{
    static const Column columns[] = {{"method_table", "MT", -16}, {"count", "Count", 8}, {"type", "Type", 0}, {0}};
    VECTOR(Tally) tallies = {0};
    CLEANUP(index_deinit) Index places = {0};
    VECTOR_EACH (await, &graph->awaits) {
        if (!matches(graph, await, choices))
            continue;
        size_t place = index_intern(&places, await->object.type->address, tallies.count);
        if (place < tallies.count)
            tallies.items[place].count++;
        else
            *VECTOR_ADD(&tallies) = (Tally){await, 1};
    }
    if (tallies.count > 0)
        qsort(tallies.items, tallies.count, sizeof(Tally), compare_tallies);
    sheet_table(sheet, "types", columns);
    VECTOR_EACH (tally, &tallies)
        SHEET_ROW(sheet, ADDRESS(tally->first->object.type->address), NUMBER(tally->count),
                  TEXT(await_name(graph, tally->first)));
    sheet_end(sheet);
    free(tallies.items);
}

static Error *read_choices(Shell *shell, const Request *request, Choices *choices)
{
    Error *error = request_parse(request, choices, 0, 0, NULL);
    if (!error && choices->fields && (choices->coalesce || choices->stats))
        return request_misused(request, "-fields is for single stacks, so not for -coalesce or -stats");
    if (!error && choices->address_word)
        error = shell_address(shell, choices->address_word, &choices->address);
    return error || !choices->method_table_word
               ? error
               : shell_address(shell, choices->method_table_word, &choices->method_table);
}

static Error *dump_async(Shell *shell, const Request *request)
{
    Choices choices = {0};
    Runtime *runtime;
    Heap *heap;
    Error *error = read_choices(shell, request, &choices);
    if (error || (error = subject_runtime(&shell->subject, &runtime)) ||
        (error = shell_heap_of(shell, HEAP_MANAGED, &heap)))
        return error;
    CLEANUP(await_graph_deinit)
    AwaitGraph graph = await_graph_take(runtime, heap_provider(heap)->graph, choices.completed);
    if (choices.stats) {
        write_statistics(&shell->sheet, &graph, &choices);
        return NULL;
    }
    sheet_list(&shell->sheet, "stacks", NULL);
    size_t count = (choices.coalesce ? write_groups : write_each)(&shell->sheet, &graph, &choices);
    sheet_end(&shell->sheet);
    if (count == 0)
        sheet_line(&shell->sheet, "no such async method is pending");
    return NULL;
}

const ShellCommand await_commands[] = {
    {"dumpasync", "", "show the stacks of pending async methods", "dumpasync -coalesce", NEEDS_STILLNESS, dump_async,
     options},
    {0},
};
