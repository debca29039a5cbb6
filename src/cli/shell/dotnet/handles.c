/* The commands about the collector's handles and its queue of finalizers. */
#include <stdlib.h>
#include <strings.h>

#include "cli/shell/dotnet/gc.h"
#include "heap/managed/lost_handles.h"
#include "heap/roots.h"

typedef struct {
    bool statistics;
    bool is_short;
    bool all_ready;
    const char *kind;
    const char *method_table;
} Choices;

#define FIELD(field) .offset = offsetof(Choices, field)

static const Option gchandles_options[] = {
    {"stat", NULL, "only the totals", OPTION_FLAG, FIELD(statistics)},
    {"type", "KIND", "only handles of this kind, such as Strong, Pinned or WeakShort", OPTION_TEXT, FIELD(kind)},
    {0},
};

static const Option finalizequeue_options[] = {
    {"stat", NULL, "only the totals", OPTION_FLAG, FIELD(statistics)},
    {"short", NULL, "only addresses, one on a line", OPTION_FLAG, FIELD(is_short)},
    {"allready", NULL, "only objects that are ready, or will be after the next collection", OPTION_FLAG,
     FIELD(all_ready)},
    {"mt", "MT", "list only objects with this method table", OPTION_TEXT, FIELD(method_table)},
    {0},
};

static void write_handles(Sheet *sheet, Heap *heap, const GcHandles *handles)
{
    static const Column columns[] = {{"handle", "Handle", 16},
                                     {"kind", "Type", -11},
                                     {"object", "Object", 16},
                                     {"size", "Size", 10},
                                     {"dependent", "Data", 16},
                                     {"name", "Type", 0},
                                     {0}};
    sheet_table(sheet, "handles", columns);
    for (size_t i = 0; i < handles->count && !sheet_is_abandoned(sheet); i++) {
        const GcHandle *handle = &handles->items[i];
        HeapBlock block = {0};
        error_destroy(heap_block_at(heap, handle->object, &block));
        SHEET_ROW(sheet, ADDRESS(handle->address), TEXT(handle_kind_name(handle->kind)), ADDRESS(handle->object),
                  block.name ? NUMBER(block.range.end - block.range.start) : UNKNOWN,
                  handle->dependent ? ADDRESS(handle->dependent) : UNKNOWN, TEXT(block.name));
    }
    sheet_end(sheet);
    sheet_line(sheet, "%s", "");
}

static Error *write_targets(Sheet *sheet, Heap *heap, const GcHandles *handles)
{
    CLEANUP(places_deinit) Places places = {0};
    VECTOR_EACH (handle, handles)
        places_add_block(&places, handle->object);
    return write_statistics(sheet, heap, &(BlockFilter){.places = &places});
}

static void write_counts(Sheet *sheet, const GcHandles *handles)
{
    uint64_t counts[HANDLE_KIND_COUNT] = {0};
    VECTOR_EACH (handle, handles)
        counts[handle->kind]++;
    sheet_object(sheet, "kinds", "Handles:");
    for (HandleKind kind = 0; kind < HANDLE_KIND_COUNT; kind++)
        if (counts[kind])
            sheet_field(sheet, handle_kind_name(kind), handle_kind_name(kind), NUMBER(counts[kind]));
    sheet_end(sheet);
}

static Error *keep_kind(GcHandles *handles, const char *name)
{
    HandleKind kind = 0;
    while (kind < HANDLE_KIND_COUNT && strcasecmp(name, handle_kind_name(kind)) != 0)
        kind++;
    if (kind == HANDLE_KIND_COUNT)
        return error_create(0, "'%.40s' is no kind of handle; 'gchandles -stat' lists those in use", name);
    size_t count = 0;
    VECTOR_EACH (handle, handles)
        if (handle->kind == kind)
            handles->items[count++] = *handle;
    handles->count = count;
    return NULL;
}

static Error *list_handles(Shell *shell, const Request *request)
{
    Choices choices = {0};
    Heap *heap;
    CLEANUP(gc_handles_deinit) GcHandles handles = {0};
    Error *error = request_parse(request, &choices, 0, 0, NULL);
    if (error || (error = managed_heap_for_command(shell, &heap)) ||
        (error = gc_handles_read(shell->subject.scene.runtime, &handles)) ||
        (choices.kind && (error = keep_kind(&handles, choices.kind))))
        return error;
    if (!choices.statistics)
        write_handles(&shell->sheet, heap, &handles);
    if (!(error = write_targets(&shell->sheet, heap, &handles)))
        write_counts(&shell->sheet, &handles);
    return error;
}

static Error *list_lost_handles(Shell *shell, const Request *request)
{
    Heap *heap;
    size_t searched;
    CLEANUP(gc_handles_deinit) GcHandles handles = {0};
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (error || (error = managed_heap_for_command(shell, &heap)) ||
        (error = gc_handles_read(shell->subject.scene.runtime, &handles)) ||
        (error = handles_keep_lost(heap, &handles, &searched)))
        return error;
    if (handles.count > 0) {
        write_handles(&shell->sheet, heap, &handles);
        error = write_targets(&shell->sheet, heap, &handles);
    }
    const char *lack = handles.count > 0 ? roots_lacking(shell->subject.target) : NULL;
    if (lack)
        text_list_add_once(&shell->subject.notes, format_text("handles that seem lost may not be: %s", lack));
    sheet_field(&shell->sheet, "searched", "strong and pinned handles", NUMBER(searched));
    sheet_field(&shell->sheet, "lost", "of those, with nothing that refers to them", NUMBER(handles.count));
    return error;
}

/* Returns how many there are. */
static size_t add_queued(Runtime *runtime, Range part, Places *places)
{
    AddressList objects = gc_queue_read(runtime, part);
    VECTOR_EACH (object, &objects)
        places_add_block(places, *object);
    free(objects.items);
    return objects.count;
}

typedef struct {
    Places ready;
    Places registered;
} Queued;

static void queued_deinit(Queued *queued)
{
    places_deinit(&queued->ready);
    places_deinit(&queued->registered);
}

static void read_queues(Runtime *runtime, const GcLayout *layout, Sheet *sheet, Queued *queued)
{
    static const Column columns[] = {{"heap", "Heap", 4},
                                     {"gen0", "Gen0", 10},
                                     {"gen1", "Gen1", 10},
                                     {"gen2", "Gen2", 10},
                                     {"ready", "Ready for finalization", 22},
                                     {0}};
    sheet_table(sheet, "queues", columns);
    VECTOR_EACH (queue, &layout->queues) {
        Cell cells[COUNT_OF(columns)] = {NUMBER(queue - layout->queues.items)}, *cell = cells + 1;
        for (size_t i = 0; i < COUNT_OF(queue->registered); i++)
            *cell++ = NUMBER(add_queued(runtime, queue->registered[i], &queued->registered));
        *cell = NUMBER(add_queued(runtime, queue->ready, &queued->ready));
        sheet_row(sheet, cells);
    }
    sheet_end(sheet);
}

static bool add_place(void *places, const HeapBlock *block)
{
    places_add_block(places, block->range.start);
    return true;
}

static Error *write_queued(Shell *shell, Heap *heap, const Choices *choices, Places *places)
{
    Sheet *sheet = &shell->sheet;
    BlockFilter filter = {.has_key = choices->method_table != NULL, .places = places};
    Error *error = filter.has_key ? shell_address(shell, choices->method_table, &filter.key) : NULL;
    if (!error && !choices->statistics)
        error = write_blocks(sheet, heap, &filter, choices->is_short);
    return error || choices->is_short ? error : write_statistics(sheet, heap, &filter);
}

static Error *list_finalizable(Shell *shell, const Request *request)
{
    Choices choices = {0};
    Heap *heap;
    CLEANUP(queued_deinit) Queued queued = {0};
    Error *error = request_parse(request, &choices, 0, 0, NULL);
    if (!error && choices.statistics && choices.is_short)
        return request_misused(request, "-stat and -short exclude each other");
    if (error || (error = managed_heap_for_command(shell, &heap)))
        return error;
    Sheet *sheet = &shell->sheet;
    read_queues(shell->subject.scene.runtime, managed_layout(heap_provider(heap)),
                choices.is_short ? &(Sheet){0} : sheet, &queued);
    if (queued.ready.count > 0 && !choices.is_short && !choices.all_ready) {
        sheet_object(sheet, "ready", "Ready for finalization:");
        error = write_queued(shell, heap, &choices, &queued.ready);
        sheet_end(sheet);
    }
    BlockFilter more = {choices.all_ready ? BLOCKS_LOST : BLOCKS_ALL, .places = &queued.registered};
    if (error || (error = heap_each_block(heap, &more, add_place, &queued.ready)))
        return error;
    if (!choices.is_short)
        sheet_line(sheet,
                   choices.all_ready ? "Finalizable objects that are no longer rooted:" : "All finalizable objects:");
    return write_queued(shell, heap, &choices, &queued.ready);
}

const ShellCommand handle_commands[] = {
    {"gchandles gch", "[-stat] [-type KIND]", "list the collector's handles, and what they refer to", "gchandles -stat",
     NEEDS_HEAP, list_handles, gchandles_options},
    {"gchandleleaks", "", "list the strong and pinned handles that nothing refers to", "gchandleleaks", NEEDS_HEAP,
     list_lost_handles, NULL},
    {"finalizequeue fq", "[OPTION]...", "list the objects that have a finalizer, and those that wait for it",
     "finalizequeue -stat", NEEDS_HEAP, list_finalizable, finalizequeue_options},
    {0},
};
