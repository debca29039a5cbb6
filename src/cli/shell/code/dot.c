#include "cli/shell/code/dot.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/escape.h"
#include "cli/subprocess.h"
#include "code/listing.h"

enum { LINE_CHARACTERS = 72, TITLE_CHARACTERS = 120, EDGE_CHARACTERS = 24, BRIEF_CHARACTERS = 48, MANY_BLOCKS = 300 };

/* Labels are in Graphviz's HTML, in which a backslash still starts an escape, and "]]>" is an error. */
static void write_text(FILE *out, const char *text, size_t most)
{
    char plain[4 * KIB];
    Writer writer = WRITER_OVER(plain);
    escape_terminal(&writer, text);
    size_t count = 0;
    for (const char *at = plain; *at; at++) {
        if ((*at & 0xc0) != 0x80 && count++ == most) {
            fputs("...", out);
            return;
        }
        if (strchr("&<>\"']", *at))
            fprintf(out, "&#%d;", *at);
        else if (*at == '\\')
            fputs("\\\\", out);
        else
            fputc((uint8_t)*at < ' ' ? ' ' : *at, out);
    }
}

static void write_line(FILE *out, const char *colour, const char *text, size_t most)
{
    fprintf(out, "<font color=\"%s\">", colour);
    write_text(out, text, most);
    fputs("</font><br align=\"left\"\n/>", out);
}

static const char *colour_of(const FlowGraph *graph, const FlowBlock *block)
{
    return block == graph->blocks.items                               ? "#c8e6c9"
           : block->exit == EXIT_DEAD_END || block->exit == EXIT_TRAP ? "#ffcdd2"
           : block->is_handler                                        ? "#ffe0b2"
           : block->exit != EXIT_NONE                                 ? "#fff9c4"
           : block->is_cold                                           ? "#bbdefb"
                                                                      : "#eeeeee";
}

/* What tells a long name from others is mostly just before its parameters. */
static char *abridged(const char *text, size_t most)
{
    enum { KEPT_START = 12 };
    size_t length = strcspn(text, "(");
    if (strlen(text) <= most || length <= most - strlen("(..."))
        return copy_text(text);
    const char *tail = text + length - (most - KEPT_START - strlen("...(..."));
    size_t start = KEPT_START;
    while ((*tail & 0xc0) == 0x80)
        tail++;
    while (start > 0 && (text[start] & 0xc0) == 0x80)
        start--;
    return format_text("%.*s...%s", (int)start, text, tail);
}

static void write_steps(FILE *out, Namer *namer, SourceWalk *walk, const FlowGraph *graph, const FlowBlock *block,
                        bool is_brief)
{
    size_t most = is_brief ? BRIEF_CHARACTERS : LINE_CHARACTERS;
    for (size_t i = 0; i < block->count; i++) {
        const Step *step = &graph->body.steps.items[block->first + i];
        if (!is_brief || i == 0)
            source_walk_to(walk, &graph->body, step);
        AUTO_FREE char *source = i == 0 || (walk->is_new_line && !is_brief) ? source_walk_line(walk) : NULL;
        if (source)
            write_line(out, "#1565c0", source, most);
        if (is_brief && i + 1 < block->count && step->instruction.flow != FLOW_CALL)
            continue;
        CLEANUP(wording_deinit) Wording wording = wording_of(namer, step);
        AUTO_FREE char *text = abridged(wording.text, most - strlen("* "));
        AUTO_FREE char *line = format_text("%s %s%s%s", step->is_changed ? "*" : " ", text, wording.value ? "  ; " : "",
                                           wording.value ? wording.value : "");
        write_line(out, "black", line, most);
    }
}

static void write_edges(FILE *out, size_t from, const FlowBlock *block)
{
    static const char *const styles[] = {[EDGE_NEXT] = "color=\"#424242\" weight=4",
                                         [EDGE_JUMP] = "color=\"#424242\"",
                                         [EDGE_TAKEN] = "color=\"#2e7d32\"",
                                         [EDGE_NOT_TAKEN] = "color=\"#c62828\" weight=3",
                                         [EDGE_TABLE] = "color=\"#6a1b9a\" fontcolor=\"#6a1b9a\"",
                                         [EDGE_EXCEPTION] = "color=\"#ef6c00\" style=dashed"};
    VECTOR_EACH (edge, &block->edges) {
        fprintf(out, "b%zu -> b%zu [%s", from, edge->to, styles[edge->kind]);
        if (edge->indexes) {
            fputs(" label=< ", out);
            write_text(out, edge->indexes, EDGE_CHARACTERS);
            fputs(">", out);
        }
        fputs("]\n", out);
    }
}

void dot_write(FILE *out, Namer *namer, const FlowGraph *graph, bool is_brief)
{
    CLEANUP(source_walk_deinit) SourceWalk walk = {.subject = namer->subject, .function = namer->function};
    fputs("digraph flow {\ngraph [fontname=\"monospace\" labelloc=t nodesep=0.3 ranksep=0.35 label=<<b>", out);
    write_text(out, namer->function->name, TITLE_CHARACTERS);
    fprintf(out,
            "</b><br/><font point-size=\"10\">green: taken, red: not taken, purple: index in a jump table, dashed: "
            "exception%s</font>>%s]\nnode [shape=plain fontname=\"monospace\" fontsize=10]\n"
            "edge [fontname=\"monospace\" fontsize=10 arrowsize=0.7]\n",
            is_brief ? "<br/>only calls and the last instruction of each block are shown" : "",
            graph->blocks.count > MANY_BLOCKS ? " nslimit=2 nslimit1=2 mclimit=0.2 splines=line" : "");
    VECTOR_EACH (block, &graph->blocks) {
        size_t number = (size_t)(block - graph->blocks.items);
        AUTO_FREE char *label = function_label(namer->function, flow_block_address(graph, block)),
                       *remarks = flow_block_remarks(graph, block);
        fprintf(out,
                "b%zu [label=<<table border=\"1\" cellborder=\"0\" cellspacing=\"0\" cellpadding=\"3\">"
                "<tr><td align=\"left\" bgcolor=\"%s\">%s  %s</td></tr><tr><td align=\"left\">",
                number, colour_of(graph, block), label, remarks);
        write_steps(out, namer, &walk, graph, block, is_brief);
        fputs("</td></tr></table>>]\n", out);
        write_edges(out, number, block);
    }
    fputs("}\n", out);
}

Error *dot_render(FILE *source, const char *format, FILE *picture)
{
    AUTO_FREE char *option = format_text("-T%s", format);
    int child, status = 0;
    if (fflush(source) != 0 || lseek(fileno(source), 0, SEEK_SET) != 0)
        return error_create(errno, "cannot keep the graph for dot");
    int code = subprocess_start((char *[]){"dot", option, NULL}, fileno(source), fileno(picture), &child);
    if (code)
        return error_create(code, "cannot start dot");
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status ? error_create(0, "dot has not drawn the graph; -o FILE.dot keeps its source") : NULL;
}
