#include "cli/shell/dotnet/thread_pool.h"

#include <stdlib.h>

#include "cli/shell/dotnet/gc.h"
#include "cli/shell/heap.h"
#include "dotnet/thread_pool.h"
#include "dotnet/value_text.h"

typedef struct {
    bool items;
    bool statistics;
    bool changes;
} Choices;

#define FIELD(field) .offset = offsetof(Choices, field)

const Option thread_pool_options[] = {
    {"wi", NULL, "list the work items that are queued", OPTION_FLAG, FIELD(items)},
    {"stat", NULL, "count those by type", OPTION_FLAG, FIELD(statistics)},
    {"summary", NULL, "the same", OPTION_FLAG, FIELD(statistics)},
    {"ti", NULL, "list when and why the number of workers was changed", OPTION_FLAG, FIELD(changes)},
    {"hc", NULL, "the same", OPTION_FLAG, FIELD(changes)},
    {0},
};

static void write_counts(Sheet *sheet, const ThreadPool *pool)
{
    sheet_line(sheet, "CPU utilization: %d%%", pool->utilization);
    sheet_field(sheet, "cpu_utilization", NULL, NUMBER(pool->utilization));
    sheet_field(sheet, "workers", "Workers Total", NUMBER(pool->workers));
    sheet_field(sheet, "running", "Workers Running", NUMBER(pool->running));
    sheet_field(sheet, "idle", "Workers Idle",
                NUMBER(pool->workers > pool->running ? pool->workers - pool->running : 0));
    sheet_field(sheet, "goal", "Workers Goal", NUMBER(pool->goal));
    sheet_field(sheet, "min", "Worker Min Limit", NUMBER(pool->least));
    sheet_field(sheet, "max", "Worker Max Limit", NUMBER(pool->most));
    sheet_field(sheet, "queued", "Work Items Queued", NUMBER(pool->queued.count));
}

static void write_changes(Sheet *sheet, Runtime *runtime)
{
    static const Column columns[] = {{NULL, "Time", 10},
                                     {"milliseconds_ago", NULL, 0},
                                     {"transition", "Transition", -20},
                                     {"goal", "#New Threads", 12},
                                     {"samples", "#Samples", 12},
                                     {"throughput", "Throughput", 0},
                                     {0}};
    PoolChanges changes = thread_pool_changes(runtime);
    sheet_line(sheet, "Hill Climbing Log:");
    sheet_table(sheet, "changes", columns);
    VECTOR_EACH (change, &changes) {
        AUTO_FREE char *time = format_text("%.2f", (double)-(int64_t)change->age / 1000),
                       *reason = place_text(runtime, change->reason),
                       *throughput = format_text("%.2f", (double)change->throughput);
        SHEET_ROW(sheet, TEXT(time), NUMBER(change->age), TEXT(reason), NUMBER(change->goal), NUMBER(change->samples),
                  TEXT(throughput));
    }
    sheet_end(sheet);
    free(changes.items);
}

static void write_work_items(Sheet *sheet, Runtime *runtime, const ThreadPool *pool)
{
    static const Column columns[] = {{"queue", "Queue", -13}, {"address", "Object", 16}, {"type", "Type", 0}, {0}};
    sheet_table(sheet, "work_items", columns);
    for (size_t i = 0; i < pool->queued.count && !sheet_is_abandoned(sheet); i++) {
        const WorkItem *item = &pool->queued.items[i];
        ManagedType *type = object_at(runtime, item->object).type;
        SHEET_ROW(sheet, TEXT(item->queue), ADDRESS(item->object), TEXT(type ? type_name(runtime, type) : NULL));
    }
    sheet_end(sheet);
}

static Error *write_work_totals(Shell *shell, const ThreadPool *pool)
{
    Heap *heap;
    CLEANUP(places_deinit) Places places = {0};
    VECTOR_EACH (item, &pool->queued)
        places_add_block(&places, item->object);
    Error *error = managed_heap_for_command(shell, &heap);
    return error ? error : write_statistics(&shell->sheet, heap, &(BlockFilter){.places = &places});
}

Error *shell_show_thread_pool(Shell *shell, const Request *request)
{
    Choices choices = {0};
    Runtime *runtime;
    Error *error = request_parse(request, &choices, 0, 0, NULL);
    if (error || (error = subject_runtime(&shell->subject, &runtime)))
        return error;
    CLEANUP(thread_pool_deinit) ThreadPool pool = thread_pool_read(runtime);
    if (!pool.exists)
        return runtime_error(runtime, "there is no thread pool: it has not been used yet, or the dump lacks the heap");
    write_counts(&shell->sheet, &pool);
    if (choices.changes)
        write_changes(&shell->sheet, runtime);
    if (choices.items)
        write_work_items(&shell->sheet, runtime, &pool);
    return choices.statistics ? write_work_totals(shell, &pool) : NULL;
}
