#include "report/text.h"

#include <string.h>

#include "base/escape.h"
#include "base/text.h"

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[1;31m"
#define GREEN "\033[1;32m"
#define CYAN "\033[36m"
#define PLAIN ""

/* Longer names push their own line out, and do not widen the column for all. */
enum { MAX_COLUMN = 44, MAX_WHOLE_NAME = 80 };

static void put(TextOutput out, const char *style, const char *text)
{
    size_t capacity = 4 * strlen(text) + 1;
    AUTO_FREE char *safe = allocate(capacity, 1);
    Writer writer = writer_over(safe, capacity);
    escape_terminal(&writer, text);
    bool styled = out.colour && *style;
    fprintf(out.stream, "%s%s%s", styled ? style : "", safe, styled ? "\033[0m" : "");
}

static void put_line(TextOutput out, const char *style, const char *label, const char *text)
{
    put(out, style, label);
    put(out, PLAIN, text);
    fputc('\n', out.stream);
}

void text_write_message(TextOutput out, const char *text)
{
    put_line(out, BOLD, "inquest: ", text);
}

static char *place_of(const Frame *frame)
{
    const char *remark = frame->inlined ? " (inlined)" : frame->unloaded ? " (unloaded)" : "";
    if (frame->file)
        return format_text("%s:%u%s", path_basename(frame->file), frame->line, remark);
    if (frame->module)
        return format_text("%s+0x%lx%s", path_basename(frame->module), frame->offset, remark);
    return frame->address ? format_text("0x%lx (in no module)", frame->address) : copy_text("");
}

static const char *name_of(const Frame *frame)
{
    return frame->function ? frame->function : "??";
}

/* Template arguments can push the place off the screen. JSON has the whole name. */
static char *short_name_of(const Frame *frame)
{
    const char *name = name_of(frame);
    size_t length = strlen(name), used = 0;
    if (length <= MAX_WHOLE_NAME)
        return copy_text(name);
    char *shortened = allocate(length + 1, 1);
    int depth = 0;
    for (const char *at = name; *at && depth >= 0; at++) {
        depth -= *at == '>';
        if (depth == 0)
            shortened[used++] = *at;
        depth += *at == '<';
    }
    return depth == 0 ? shortened : memcpy(shortened, name, length + 1); /* unbalanced, as in operator<< */
}

/* What called main is always the same. */
static size_t shown_frames(const CallStack *stack)
{
    for (size_t i = stack->frames.count; i-- > 0;)
        if (text_equal(name_of(&stack->frames.items[i]), "main"))
            return i + 1;
    return stack->frames.count;
}

typedef struct {
    int name;
    int place;
} Columns;

static int widened(int width, const char *text)
{
    size_t length = strlen(text);
    return length <= MAX_COLUMN && (int)length > width ? (int)length : width;
}

static Columns columns_for(const Finding *finding)
{
    Columns columns = {0};
    for (StackRole role = 0; role < ROLE_NEIGHBOUR; role++) {
        for (size_t i = 0, count = shown_frames(&finding->stacks[role]); i < count; i++) {
            const Frame *frame = &finding->stacks[role].frames.items[i];
            AUTO_FREE char *place = place_of(frame), *name = short_name_of(frame);
            columns.name = widened(columns.name, name);
            columns.place = frame->source ? widened(columns.place, place) : columns.place;
        }
    }
    return columns;
}

static void pad(TextOutput out, const char *after, int width)
{
    int length = (int)min_u64(strlen(after), (uint64_t)width);
    fprintf(out.stream, "%*s", width - length + 2, "");
}

static void write_frame(TextOutput out, const Frame *frame, size_t index, size_t count, Columns columns)
{
    AUTO_FREE char *place = place_of(frame), *name = short_name_of(frame);
    fprintf(out.stream, "  #%-*zu ", count > 100 ? 3 : count > 10 ? 2 : 1, index);
    put(out, frame->source ? BOLD : PLAIN, name);
    if (*place) {
        pad(out, name, columns.name);
        put(out, frame->file ? CYAN : DIM, place);
    }
    if (frame->source) {
        pad(out, place, columns.place);
        put(out, PLAIN, frame->source);
    }
    fputc('\n', out.stream);
}

static void write_stack(TextOutput out, const Finding *finding, StackRole role, Columns columns)
{
    const CallStack *stack = &finding->stacks[role];
    char heading[256];
    Writer writer = WRITER_OVER(heading);
    record_write_heading(&writer, &finding->incident, role, stack->tid, stack->thread_name ? stack->thread_name : "");
    put_line(out, BOLD, heading, ":");
    size_t count = shown_frames(stack);
    for (size_t i = 0; i < count; i++)
        write_frame(out, &stack->frames.items[i], i, count, columns);
    if (stack->end != STACK_WHOLE && (count == 0 || !text_equal(name_of(&stack->frames.items[count - 1]), "main")))
        put_line(out, DIM,
                 stack->end == STACK_CUT ? "  ... its callers are unknown"
                                         : "  ... more frames; raise --frames to see them",
                 "");
}

void text_write_finding(TextOutput out, const Finding *finding)
{
    put(out, BOLD, "inquest: ");
    put(out, RED, incident_title(&finding->incident));
    fputs(": ", out.stream);
    put(out, BOLD, finding->verdict);
    AUTO_FREE char *process = format_text("   [%s, pid %d]", path_basename(finding->program), finding->pid);
    put_line(out, DIM, process, "");
    fputc('\n', out.stream);
    Columns columns = columns_for(finding);
    for (StackRole role = 0; role < ROLE_NEIGHBOUR; role++)
        if (finding->stacks[role].present)
            write_stack(out, finding, role, columns);
    fputc('\n', out.stream);
    VECTOR_EACH (note, &finding->notes)
        put_line(out, BOLD, "note: ", *note);
    put_line(out, GREEN, "next: ", finding->next);
    fputc('\n', out.stream);
}

/* The frame that best tells a finding from the others. */
static const Frame *telling_frame(const Finding *finding)
{
    const FrameList *frames = &finding_telling_stack(finding)->frames;
    const Frame *first = NULL;
    VECTOR_EACH (frame, frames) {
        if (frame->source)
            return frame;
        first = first || !frame->address ? first : frame;
    }
    return first;
}

static void write_tally(TextOutput out, const Finding *finding)
{
    char count[64];
    Writer writer = WRITER_OVER(count);
    writer_count(&writer, finding->count, "time", "s");
    const Frame *frame = telling_frame(finding);
    AUTO_FREE char *place = frame ? place_of(frame) : copy_text("an unknown place");
    AUTO_FREE char *line = format_text("  %s: %s %s %s", count, kind_names[finding->incident.kind],
                                       incident_seen_late(&finding->incident) ? "of a block from" : "at", place);
    put_line(out, PLAIN, "", line);
}

static void write_outcome(TextOutput out, const RunResult *result)
{
    char line[512];
    Writer writer = WRITER_OVER(line);
    size_t errors = run_result_heap_errors(result);
    if (result->processes == 0) {
        text_write_message(out, "nothing was checked");
        return;
    }
    if (result->unchecked.count > 0) {
        writer_text(&writer, "incomplete: ");
        writer_count(&writer, result->unchecked.count, "program", "s");
        writer_text(&writer, " could not be checked; elsewhere ");
    }
    if (errors == 0 && result->unchecked.count == 0)
        writer_text(&writer, "no heap errors");
    else
        writer_count(&writer, errors, "heap error", "s");
    writer_text(&writer, " found in ");
    writer_count(&writer, result->blocks, "block", "s");
    writer_text(&writer, " (");
    writer_grouped(&writer, result->paged_blocks);
    writer_text(&writer, " paged)");

    if (result->killed_by) {
        writer_text(&writer, "; the program was ended by ");
        signal_name(&writer, result->killed_by);
        writer_text(&writer, result->findings.count == 0 ? " before the final check of its heap" : "");
    }
    text_write_message(out, line);
}

static void write_leak_totals(TextOutput out, const RunResult *result, bool all_shown)
{
    char line[512];
    Writer writer = WRITER_OVER(line);
    leak_totals_write(&writer, result->leak_totals);
    writer_text(&writer, all_shown ? "" : "; --leak-limit 0 lists every leak");
    if (result->leak_checks > 0)
        text_write_message(out, line);
    writer = WRITER_OVER(line);
    writer_text(&writer, "leaks could not be checked in ");
    writer_count(&writer, result->failed_leak_checks, "process", "es");
    writer_text(&writer, "; that needs /proc, two free descriptors, and threads that can be halted");
    if (result->failed_leak_checks > 0)
        text_write_message(out, line);
    writer = WRITER_OVER(line);
    writer_count(&writer, result->suppressed, "finding", "s");
    writer_text(&writer, " suppressed");
    if (result->suppressed > 0)
        text_write_message(out, line);
}

void text_write_summary(TextOutput out, const RunResult *result, size_t leak_limit)
{
    size_t errors = 0, leaks = 0;
    uint64_t lost_blocks_shown = 0;
    VECTOR_EACH (finding, &result->findings) {
        errors += finding->incident.kind != KIND_LEAK;
        if (finding->incident.kind == KIND_LEAK && (leak_limit == 0 || leaks++ < leak_limit)) {
            text_write_finding(out, finding);
            lost_blocks_shown +=
                finding->incident.leak.leak_class == LEAK_REACHABLE ? 0 : finding->incident.leak.blocks;
        }
    }
    write_outcome(out, result);
    for (size_t i = 0; i < errors; i++)
        if (errors > 1 || result->findings.items[i].count > 1)
            write_tally(out, &result->findings.items[i]);
    write_leak_totals(out, result,
                      lost_blocks_shown >=
                          result->leak_totals[LEAK_DIRECT].blocks + result->leak_totals[LEAK_INDIRECT].blocks);
    if (result->guards_refused > 0) {
        char line[256];
        Writer writer = WRITER_OVER(line);
        writer_text(&writer, "guards ran out (or memory is locked), so ");
        writer_count(&writer, result->guards_refused, "block", "s");
        writer_text(&writer, " had to be packed; --focus spends guards on fewer blocks");
        text_write_message(out, line);
    }
    if (result->focus_missed)
        text_write_message(out,
                           "--focus matched no allocation; a site ID holds for one build only, and a function must be "
                           "among the four innermost callers");
    if (result->misaligned)
        text_write_message(out,
                           "the program may have failed because of --align; with --focus it applies to fewer blocks");
    if (result->left_running)
        text_write_message(out, "some processes are still running; they will write raw reports themselves, to --log or "
                                "their standard error");
}
