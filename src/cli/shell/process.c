/* The commands about the process as a whole. */
#include "cli/shell/shell.h"

#include <stdlib.h>

#include "analyze/analyze.h"
#include "cli/dump_file.h"
#include "cli/files.h"
#include "report/analysis.h"

static Error *list_modules(Shell *shell, const Request *request)
{
    static const Column columns[] = {{"start", "Start", -16}, {"end", "End", -16}, {"build_id", "Build ID", -40},
                                     {"path", "Path", 0},     {"bias", NULL, 0},   {0}};
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (error)
        return error;
    sheet_table(&shell->sheet, "modules", columns);
    VECTOR_EACH (module, &shell->subject.scene.modules.records) {
        char id[2 * MAX_BUILD_ID + 1];
        Writer writer = WRITER_OVER(id);
        writer_hex_bytes(&writer, module->build_id, module->build_id_size);
        SHEET_ROW(&shell->sheet, ADDRESS(module->range.start), ADDRESS(module->range.end), TEXT(*id ? id : NULL),
                  TEXT(module->path), ADDRESS(module->bias));
    }
    sheet_end(&shell->sheet);
    return NULL;
}

/* A core has neither the kernel's names for anonymous mappings nor their borders. */
static bool continues(const Mapping *mapping, const Mapping *next)
{
    return mapping->range.end == next->range.start && mapping->path[0] != '/' && next->path[0] != '/' &&
           mapping->readable == next->readable && mapping->writable == next->writable &&
           mapping->executable == next->executable;
}

static Error *list_mappings(Shell *shell, const Request *request)
{
    static const Column columns[] = {{"start", "Start", -16},
                                     {"end", "End", -16},
                                     {"size", "Size", 7},
                                     {"permissions", "Mode", -4},
                                     {"path", "Path", 0},
                                     {"offset", NULL, 0},
                                     {0}};
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (error)
        return error;
    const MappingList *mappings = &shell->subject.scene.mappings;
    sheet_table(&shell->sheet, "mappings", columns);
    VECTOR_EACH (mapping, mappings) {
        Address start = mapping->range.start;
        while (!target_is_live(shell->subject.target) && mapping + 1 < mappings->items + mappings->count &&
               continues(mapping, mapping + 1))
            mapping++;
        char mode[] = {mapping->readable ? 'r' : '-', mapping->writable ? 'w' : '-', mapping->executable ? 'x' : '-',
                       mapping->shared ? 's' : '\0', 0};
        SHEET_ROW(&shell->sheet, ADDRESS(start), ADDRESS(mapping->range.end), BYTES(mapping->range.end - start),
                  TEXT(mode), TEXT(mapping->path[0] ? mapping->path : NULL),
                  mapping->path[0] == '/' ? ADDRESS(mapping->offset) : UNKNOWN);
    }
    sheet_end(&shell->sheet);
    return NULL;
}

typedef struct {
    DumpRequest request;
    DumpDestination destination;
    DumpSummary summary;
} Order;

static const Option dump_options[] = {
    {"mini", NULL, "keep only registers, stacks and the identity of the modules", OPTION_FLAG,
     .offset = offsetof(Order, request.mini)},
    {"compress", NULL, "compress it with zstd", OPTION_FLAG, .offset = offsetof(Order, destination.compress)},
    {0},
};

static Error *write_dump(Tracer *tracer, void *context)
{
    Order *order = context;
    return dump_file_write(tracer, &order->request, &order->destination, &order->summary);
}

static Error *dump(Shell *shell, const Request *request)
{
    Order order = {.request.first_tid = shell->tid};
    Request rest;
    Error *error = request_parse(request, &order, 0, 1, &rest);
    if (error || !target_is_live(shell->subject.target))
        return error ? error : error_create(0, "this is a dump already");
    if (is_standard_output(order.destination.output = rest.words[0]))
        return request_misused(request, "give a file");
    if ((error = dump_file_check(&order.destination)))
        return error;
    Stop *stop = shell->subject.stop;
    if ((error = stop ? write_dump(stop_tracer(stop), &order)
                      : tracer_run(shell->subject.target, (Interests){0}, write_dump, &order)))
        return error;
    AUTO_FREE char *text = dump_file_describe(&order.summary);
    sheet_line(&shell->sheet, "%s", text);
    sheet_field(&shell->sheet, "path", NULL, TEXT(order.summary.path));
    free(order.summary.path);
    return NULL;
}

static Error *analyze_all(Shell *shell, const Request *request)
{
    CLEANUP(analysis_deinit) Analysis analysis = {0};
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (error || (error = analyze(&shell->subject, &analysis)))
        return error;
    if (shell->sheet.text.stream)
        text_write_analysis(shell->sheet.text, &analysis, NULL);
    sheet_object(&shell->sheet, "analysis", NULL);
    if (shell->sheet.json)
        json_write_analysis_members(shell->sheet.json, &analysis);
    sheet_end(&shell->sheet);
    return NULL;
}

const ShellCommand process_commands[] = {
    {"analyze", "", "say what is wrong, as 'inquest analyze' does", "analyze", NEEDS_NOTHING, analyze_all, NULL},
    {"modules lm", "", "list the program and its libraries", "modules", NEEDS_MAPPINGS, list_modules, NULL},
    {"maps", "", "list the mappings", "maps", NEEDS_MAPPINGS, list_mappings, NULL},
    {"dump", "[FILE]", "write a core of the process", "dump -mini server.core", NEEDS_MAPPINGS, dump, dump_options},
    {0},
};
