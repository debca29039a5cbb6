/* The commands that show where code lies, and the state of the runtime and of a thread. */
#include "cli/shell/shell.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/shell/dotnet/loader.h"
#include "code/referent.h"
#include "code/regions.h"
#include "dotnet/loader.h"
#include "heap/thread_stacks.h"

static void write_tiers(Sheet *sheet, const Occupants *methods)
{
    static const Column columns[] = {
        {"methods", "Methods", 8}, {"bytes", "Bytes", 12}, {"tier", "Compiled as", 0}, {0}};
    CLEANUP(index_deinit) Index seen = {0};
    sheet_line(sheet, "%s", "");
    sheet_table(sheet, "tiers", columns);
    for (size_t i = 0; i < methods->count; i++) {
        const char *tier = methods->items[i].tier;
        uint64_t count = 0, bytes = 0;
        if (index_intern(&seen, (uintptr_t)tier + 1, i) != i)
            continue;
        VECTOR_EACH (method, methods) {
            count += method->tier == tier;
            bytes += method->tier == tier ? method->range.end - method->range.start : 0;
        }
        SHEET_ROW(sheet, NUMBER(count), NUMBER(bytes), TEXT(tier ? tier : "unknown"));
    }
    sheet_end(sheet);
}

static void write_regions(Shell *shell, const CodeRegions *regions)
{
    static const Column columns[] = {{"start", "Start", -16}, {"size", "Size", 7},       {"mappings", "Parts", 5},
                                     {"kind", "Kind", -11},   {"methods", "Methods", 7}, {"writable", NULL, 0},
                                     {"name", NULL, 0},       {NULL, "What", 0},         {0}};
    Sheet *sheet = &shell->sheet;
    Occupants methods = {0};
    uint64_t total = 0;
    sheet_table(sheet, "regions", columns);
    VECTOR_EACH (region, regions) {
        bool is_compiled = region->kind == REGION_COMPILED;
        Occupants own = is_compiled ? code_region_occupants(&shell->subject, region) : (Occupants){0};
        AUTO_FREE char *what = format_text("%s%s", region->name, region->is_writable ? " (writable too)" : "");
        SHEET_ROW(sheet, ADDRESS(region->ranges.items->start), BYTES(region->size), NUMBER(region->ranges.count),
                  TEXT(code_region_kind_names[region->kind]), is_compiled ? NUMBER(own.count) : UNKNOWN,
                  FLAG(region->is_writable), TEXT(region->name), TEXT(what));
        VECTOR_EACH (method, &own)
            *VECTOR_ADD(&methods) = *method;
        free(own.items);
        total += region->size;
    }
    sheet_end(sheet);
    sheet_field(sheet, "size", "executable", BYTES(total));
    if (methods.count)
        write_tiers(sheet, &methods);
    free(methods.items);
}

static Error *write_occupants(Shell *shell, const CodeRegion *region)
{
    static const Column columns[] = {{"address", "Address", -16}, {"size", "Size", 7}, {"name", NULL, 0},
                                     {"tier", NULL, 0},           {NULL, "Name", 0},   {0}};
    if (region->kind != REGION_MODULE && region->kind != REGION_COMPILED)
        return error_create(0, "the code in %s cannot be listed; 'u ADDRESS' shows any of it", region->name);
    Occupants occupants = code_region_occupants(&shell->subject, region);
    sheet_table(&shell->sheet, "functions", columns);
    for (size_t i = 0; i < occupants.count && !sheet_is_abandoned(&shell->sheet); i++) {
        const Occupant *occupant = &occupants.items[i];
        AUTO_FREE char *name = code_name_at(&shell->subject, occupant->range.start),
                       *whole = name && occupant->tier ? format_text("%s [%s]", name, occupant->tier) : copy_text(name);
        SHEET_ROW(&shell->sheet, ADDRESS(occupant->range.start), NUMBER(occupant->range.end - occupant->range.start),
                  TEXT(name), TEXT(occupant->tier), TEXT(whole));
    }
    sheet_end(&shell->sheet);
    free(occupants.items);
    return NULL;
}

static Error *list_code(Shell *shell, const Request *request)
{
    Request rest;
    Address address = 0;
    Error *error = request_parse(request, NULL, 0, 1, &rest);
    if (error || (rest.count && (error = shell_address(shell, rest.words[0], &address))))
        return error;
    CLEANUP(code_regions_deinit) CodeRegions regions = code_regions_read(&shell->subject);
    if (!rest.count) {
        write_regions(shell, &regions);
        return NULL;
    }
    VECTOR_EACH (region, &regions)
        if (ranges_find(region->ranges.items, region->ranges.count, sizeof(Range), address))
            return write_occupants(shell, region);
    return error_create(0, "0x%lx is not executable; 'codeheap' alone lists what is", address);
}

static void write_managed_threads(Shell *shell, Runtime *runtime)
{
    SosThreadStore store = {0};
    ManagedThreads threads = runtime_threads(runtime, &store);
    size_t cooperative = 0, alive = 0;
    VECTOR_EACH (thread, &threads) {
        cooperative += thread->data.is_cooperative != 0;
        alive += thread->data.inner_tid != 0;
    }
    Sheet *sheet = &shell->sheet;
    sheet_object(sheet, "threads", "Threads ('clrthreads' lists them)");
    sheet_field(sheet, "process", "in the process", NUMBER(shell->subject.threads.count));
    sheet_field(sheet, "managed", "managed", NUMBER(alive));
    sheet_field(sheet, "background", "background", NUMBER(store.background));
    sheet_field(sheet, "cooperative", "in cooperative mode", NUMBER(cooperative));
    sheet_field(sheet, "unstarted", "not started", NUMBER(store.unstarted));
    sheet_field(sheet, "dead", "dead", NUMBER(store.dead));
    sheet_end(sheet);
    free(threads.items);
}

static void write_collector(Sheet *sheet, const GcLayout *layout)
{
    static const Column columns[] = {{"generation", NULL, 0},        {NULL, "part", -20},
                                     {"regions", "regions", 7},      {"allocated", "allocated", 10},
                                     {"committed", "committed", 10}, {0}};
    sheet_object(sheet, "collector", "Garbage collector ('eeheap' lists its regions)");
    sheet_field(sheet, "mode", "mode", TEXT(layout->is_server ? "server" : "workstation"));
    sheet_field(sheet, "heaps", "heaps", NUMBER(layout->queues.count));
    sheet_field(sheet, "collecting", "collecting now", FLAG(layout->is_collecting || layout->is_sweeping));
    sheet_table(sheet, "generations", columns);
    for (Generation generation = 0; generation < GENERATION_COUNT; generation++) {
        uint64_t count = 0, allocated = 0, committed = 0;
        VECTOR_EACH (region, &layout->regions) {
            if (region->generation != generation)
                continue;
            count++;
            allocated += region->objects.end - region->objects.start;
            committed += region->memory.end - region->memory.start;
        }
        if (count)
            SHEET_ROW(sheet, TEXT(generation_names[generation].key), TEXT(generation_names[generation].title),
                      NUMBER(count), BYTES(allocated), BYTES(committed));
    }
    sheet_end(sheet);
    sheet_end(sheet);
}

static Error *show_runtime(Shell *shell, const Request *request)
{
    Runtime *runtime;
    CLEANUP(gc_layout_deinit) GcLayout layout = {0};
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (error || (error = subject_runtime(&shell->subject, &runtime)))
        return error;
    Sheet *sheet = &shell->sheet;
    sheet_field(sheet, "version", ".NET", TEXT(runtime->version));
    sheet_field(sheet, "path", "runtime", TEXT(runtime_module(&shell->subject.scene.modules)->path));
    sheet_field(sheet, "assemblies", "assemblies", NUMBER(loader_modules(runtime)->count));
    write_managed_threads(shell, runtime);
    if ((error = gc_layout_read(runtime, &layout)))
        return error;
    write_collector(sheet, &layout);
    return shell_write_loader_heaps(shell);
}

static void write_range(Sheet *sheet, const char *key, Range range, const char *remark)
{
    char size[16];
    Writer writer = WRITER_OVER(size);
    writer_size(&writer, range.end - range.start);
    sheet_line(sheet, "%s: 0x%lx to 0x%lx, %s%s", key, range.start, range.end, size, remark);
    sheet_object(sheet, key, NULL);
    sheet_field(sheet, "start", NULL, ADDRESS(range.start));
    sheet_field(sheet, "end", NULL, ADDRESS(range.end));
    sheet_end(sheet);
}

static void write_stack(Sheet *sheet, const StackBounds *bounds, Address sp)
{
    write_range(sheet, "stack", bounds->stack, bounds->grows ? " so far; the kernel grows it" : "");
    if (bounds->guard.end > bounds->guard.start)
        write_range(sheet, "guard", bounds->guard, "");
    else
        sheet_line(sheet, "guard: %s", bounds->grows ? "the kernel's gap below it" : "none is seen");
    if (bounds->grows && bounds->floor)
        sheet_field(sheet, "limit", "limit (ulimit -s)", BYTES(bounds->stack.end - bounds->floor));
    bool has_overflowed = sp < bounds->floor && bounds->floor - sp <= MIB;
    if (!range_holds(bounds->stack, sp) && !has_overflowed) {
        sheet_line(sheet,
                   "the thread is on another stack, such as a signal's or a fiber's, so its headroom is unknown");
        return;
    }
    sheet_field(sheet, "used", "used", BYTES(bounds->stack.end - sp));
    if (bounds->floor)
        sheet_field(sheet, "headroom", "headroom", BYTES(sp - min_u64(sp, bounds->floor)));
    else
        sheet_line(sheet, "headroom: unknown, as the stack has no limit, or a core does not hold it");
}

static Error *show_context(Shell *shell, const Request *request)
{
    SubjectThread *thread;
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (error || (error = shell_thread(shell, &thread)))
        return error;
    Sheet *sheet = &shell->sheet;
    const Registers *registers = &thread->thread.registers;
    sheet_field(sheet, "tid", NULL, NUMBER(thread->thread.tid));
    sheet_line(sheet, "thread %d \"%s\"", thread->thread.tid, thread->name);
    shell_write_registers(shell, registers);
    sheet_field(sheet, "thread_pointer", "thread pointer",
                thread->thread.thread_pointer ? ADDRESS(thread->thread.thread_pointer) : UNKNOWN);
    StackBounds bounds = stack_bounds_of(&shell->subject, thread);
    if (bounds.stack.end && register_known(registers, REGISTER_SP))
        write_stack(sheet, &bounds, registers->values[REGISTER_SP]);
    else
        sheet_line(sheet, "stack: unknown, as glibc's record of the thread is not found");
    return NULL;
}

const ShellCommand code_state_commands[] = {
    {"codeheap", "[ADDRESS]", "list the executable regions, or the functions in one", "codeheap", NEEDS_THREADS,
     list_code, NULL},
    {"runtime", "", "show .NET's own state: threads, collector and loader heaps", "runtime", NEEDS_STILLNESS,
     show_runtime, NULL},
    {"context", "", "show the thread's registers, and its stack's bounds, guard and headroom", "context",
     NEEDS_STILLNESS, show_context, NULL},
    {0},
};
