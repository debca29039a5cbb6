/* The command for flow graphs. */
#include "cli/shell/code/operand.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/escape.h"
#include "base/text.h"
#include "cli/files.h"
#include "cli/shell/code/dot.h"

enum { MOST_FULL_BLOCKS = 80 };

typedef struct {
    const char *path;
    bool is_full;
    bool is_brief;
} Choices;

static const Option graph_options[] = {
    {"output", "FILE", "draw it as FILE.png, .svg or .pdf, or write FILE.dot; also -o", OPTION_TEXT, 'o',
     .offset = offsetof(Choices, path)},
    {"full", NULL, "draw every instruction, even with more than 80 blocks", OPTION_FLAG,
     .offset = offsetof(Choices, is_full)},
    {"brief", NULL, "draw only calls, and the last instruction of each block", OPTION_FLAG,
     .offset = offsetof(Choices, is_brief)},
    {0},
};

static char *edges_text(const Function *function, const FlowGraph *graph, const FlowBlock *block)
{
    char text[16 * KIB];
    Writer writer = WRITER_OVER(text);
    VECTOR_EACH (edge, &block->edges) {
        AUTO_FREE char *label = function_label(function, flow_block_address(graph, &graph->blocks.items[edge->to]));
        if (edge->indexes)
            writer_format(&writer, "[%s] %s  ", edge->indexes, label);
        else
            writer_format(&writer, "%s %s  ", flow_edge_names[edge->kind], label);
    }
    AUTO_FREE char *remarks = flow_block_remarks(graph, block);
    writer_truncate(&writer, writer.length - (writer.length && !*remarks ? 2 : 0));
    return *remarks ? format_text("%s(%s)", text, remarks) : copy_text(text);
}

static void write_block(Sheet *sheet, const FlowGraph *graph, const FlowBlock *block)
{
    sheet_object(sheet, NULL, NULL);
    sheet_field(sheet, "address", NULL, ADDRESS(flow_block_address(graph, block)));
    sheet_field(sheet, "instructions", NULL, NUMBER(block->count));
    sheet_field(sheet, "exit", NULL, TEXT(flow_exit_names[block->exit]));
    sheet_field(sheet, "cold", NULL, block->is_cold ? FLAG(true) : UNKNOWN);
    sheet_field(sheet, "handler", NULL, block->is_handler ? FLAG(true) : UNKNOWN);
    sheet_field(sheet, "no_way_in", NULL, block->has_way_in ? UNKNOWN : FLAG(true));
    sheet_field(sheet, "table", NULL, block->table ? ADDRESS(block->table->address) : UNKNOWN);
    sheet_field(sheet, "inferred", NULL, block->table && !block->table->is_checked ? FLAG(true) : UNKNOWN);
    sheet_list(sheet, "edges", NULL);
    VECTOR_EACH (edge, &block->edges) {
        sheet_object(sheet, NULL, NULL);
        sheet_field(sheet, "to", NULL, ADDRESS(flow_block_address(graph, &graph->blocks.items[edge->to])));
        sheet_field(sheet, "kind", NULL, TEXT(flow_edge_names[edge->kind]));
        sheet_field(sheet, "indexes", NULL, TEXT(edge->indexes));
        sheet_end(sheet);
    }
    sheet_end(sheet);
    sheet_end(sheet);
}

static void write_blocks(Sheet *sheet, const Function *function, const FlowGraph *graph, bool has_text)
{
    if (has_text)
        sheet_line(sheet, "%-12s %6s  %s", "block", "instr.", "leads to");
    sheet_list(sheet, "blocks", NULL);
    VECTOR_EACH (block, &graph->blocks) {
        AUTO_FREE char *label = function_label(function, flow_block_address(graph, block)),
                       *edges = edges_text(function, graph, block);
        if (has_text)
            sheet_line(sheet, "%-12s %6zu  %s", label, block->count, edges);
        write_block(sheet, graph, block);
    }
    sheet_end(sheet);
}

typedef struct {
    Namer *namer;
    const FlowGraph *graph;
    bool is_brief;
} Drawing;

static Error *save(const Drawing *drawing, const char *path, const char *format)
{
    CLEANUP(result_close) Result result = {0};
    Error *error = result_open(&result, path, true);
    if (error)
        return error;
    bool is_source = text_equal(format, "dot");
    FILE *source = is_source ? result.stream : fdopen(memfd_create("graph", MFD_CLOEXEC), "w");
    if (!source)
        return error_create(errno, "cannot keep the graph for dot");
    dot_write(source, drawing->namer, drawing->graph, drawing->is_brief);
    if (!is_source) {
        error = dot_render(source, format, result.stream);
        fclose(source);
    }
    return error ? error : result_commit(&result);
}

static void tell_how_to_render(Sheet *sheet, const char *source, const char *path, const char *format)
{
    char command[16 * KIB];
    Writer writer = WRITER_OVER(command);
    writer_format(&writer, "dot -T%s < ", format);
    escape_shell(&writer, source);
    writer_text(&writer, " > ");
    escape_shell(&writer, path);
    sheet_line(sheet, "Graphviz is not installed; where it is, run: %s", command);
}

static Error *draw(Sheet *sheet, const Drawing *drawing, const char *path, const char *format)
{
    Error *error = save(drawing, path, format);
    bool lacks_dot = error && error->code == ENOENT && text_after(error->message, "cannot start");
    AUTO_FREE char *source = lacks_dot ? format_text("%.*sdot", (int)(format - path), path) : NULL;
    if (lacks_dot) {
        error_destroy(error);
        error = save(drawing, source, "dot");
    }
    if (error)
        return error;
    sheet_line(sheet, "%zu block%s written to %s%s", drawing->graph->blocks.count,
               drawing->graph->blocks.count == 1 ? "" : "s", source ? source : path,
               drawing->is_brief ? ", in brief; -full draws every instruction" : "");
    sheet_field(sheet, "file", NULL, TEXT(source ? source : path));
    if (source)
        tell_how_to_render(sheet, source, path, format);
    return NULL;
}

static const char *format_of(const char *path)
{
    static const char *const formats[] = {".png", ".svg", ".pdf", ".dot"};
    const char *suffix = strrchr(path, '.');
    for (size_t i = 0; suffix && i < COUNT_OF(formats); i++)
        if (text_equal(suffix, formats[i]))
            return suffix + 1;
    return NULL;
}

static Error *show_graph(Shell *shell, const Request *request)
{
    Request rest;
    Choices choices = {0};
    CLEANUP(function_deinit) Function function = {0};
    CLEANUP(namer_deinit) Namer namer = {.subject = &shell->subject, .function = &function};
    CLEANUP(flow_graph_deinit) FlowGraph graph = {0};
    Error *error = request_parse(request, &choices, 1, 1, &rest);
    if (!error && choices.path && !format_of(choices.path))
        error = request_misused(request, "the file's name must end in .png, .svg, .pdf or .dot");
    if (error || (error = shell_function(shell, rest.words[0], &function)) ||
        (error = flow_graph_build(&namer, &graph)))
        return error;
    shell_write_function(shell, &function);
    write_blocks(&shell->sheet, &function, &graph, !choices.path);
    Drawing drawing = {&namer, &graph, choices.is_brief || (!choices.is_full && graph.blocks.count > MOST_FULL_BLOCKS)};
    return choices.path ? draw(&shell->sheet, &drawing, choices.path, format_of(choices.path)) : NULL;
}

const ShellCommand graph_commands[] = {
    {"cfg", "FUNCTION [-o FILE]", "list or draw a function's basic blocks", "cfg main", NEEDS_THREADS, show_graph,
     graph_options},
    {0},
};
