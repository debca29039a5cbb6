#include "report/memcheck.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/text.h"
#include "report/text_parts.h"

static const char *const losses[] = {[LEAK_DIRECT] = "definitely lost",
                                     [LEAK_INDIRECT] = "indirectly lost",
                                     [LEAK_REACHABLE] = "still reachable",
                                     [LEAK_UNJUDGED] = "in use"};

void memcheck_write_line(FILE *log, int pid, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    va_end(arguments);
    fprintf(log, "==%d== ", pid);
    put_line((TextOutput){log, false}, PLAIN, "", text);
}

static void write_frames(FILE *log, int pid, const CallStack *stack)
{
    VECTOR_EACH (frame, &stack->frames) {
        AUTO_FREE char *place = frame->file     ? format_text(" (%s:%u)", path_basename(frame->file), frame->line)
                                : frame->module ? format_text(" (in %s)", frame->module)
                                                : copy_text("");
        memcheck_write_line(log, pid, "   %s 0x%lX: %s%s", frame == stack->frames.items ? "at" : "by", frame->address,
                            frame->function ? frame->function : "???", place);
        char gap[96];
        Writer writer = WRITER_OVER(gap);
        record_write_gap(&writer, frame->gap);
        if (frame->gap.frames)
            memcheck_write_line(log, pid, "   %s", gap);
        if (frame->function && text_equal(frame->function, "main"))
            break;
    }
}

static void write_amount(Writer *writer, const LeakFacts *leak)
{
    writer_grouped(writer, leak->bytes);
    writer_text(writer, " bytes in ");
    writer_grouped(writer, leak->blocks);
    writer_text(writer, " blocks");
}

/* A guard page does not tell how wide the access was, and Memcheck's words need a size. */
static void write_access(Writer *writer, const Incident *incident)
{
    if (incident->noticed == NOTICED_BY_POISON && incident->kind != KIND_CRASH)
        writer_format(writer, "Invalid read of size %zu", sizeof(Address));
    else if (incident->access == ACCESS_CALL)
        writer_text(writer, "Jump to the invalid address stated below");
    else
        writer_format(writer, "Invalid %s of size %lu%s", incident->access == ACCESS_WRITE ? "write" : "read",
                      max_u64(incident->length, 1), incident->length ? "" : " or more");
}

static void write_headline(Writer *writer, const Incident *incident, size_t number, size_t count)
{
    Kind kind = incident->kind;
    if (kind == KIND_LEAK) {
        write_amount(writer, &incident->leak);
        writer_format(writer, " are %s in loss record %zu of %zu", losses[incident->leak.leak_class], number, count);
    } else if (kind == KIND_MISMATCHED_FREE) {
        writer_text(writer, "Mismatched free() / delete / delete []");
    } else if (kind == KIND_DOUBLE_FREE || kind == KIND_INVALID_FREE) {
        writer_text(writer, "Invalid free() / delete / delete[] / realloc()");
    } else if (kind <= KIND_INVALID_ACCESS || (kind == KIND_CRASH && incident->access != ACCESS_UNKNOWN)) {
        write_access(writer, incident);
    } else {
        writer_text(writer, incident_title(incident));
    }
}

void memcheck_write_finding(FILE *log, const Finding *finding, size_t number, size_t count)
{
    const Incident *incident = &finding->incident;
    int pid = finding->pid;
    char line[256];
    Writer writer = WRITER_OVER(line);
    write_headline(&writer, incident, number, count);
    memcheck_write_line(log, pid, "%s", line);
    StackRole first = incident->kind == KIND_LEAK      ? ROLE_ALLOCATED
                      : incident->kind == KIND_FD_LEAK ? ROLE_OPENED
                                                       : ROLE_ACCESS;
    write_frames(log, pid, &finding->stacks[first]);
    if (incident->kind != KIND_LEAK)
        memcheck_write_line(log, pid, " %s: %s", incident_title(incident), finding->verdict);
    for (StackRole role = 0; role < ROLE_NEIGHBOUR; role++) {
        if (role != first && finding->stacks[role].present) {
            memcheck_write_line(log, pid, " It was %s at", role_names[role]);
            write_frames(log, pid, &finding->stacks[role]);
        }
    }
    VECTOR_EACH (evidence, &finding->evidence) {
        memcheck_write_line(log, pid, " %s", evidence->text);
        write_frames(log, pid, &evidence->stack);
    }
    VECTOR_EACH (note, &finding->notes)
        memcheck_write_line(log, pid, " note: %s", *note);
    if (incident->kind != KIND_LEAK)
        memcheck_write_line(log, pid, " next: %s", finding->next);
    memcheck_write_line(log, pid, "%s", "");
}

void memcheck_write_leak_totals(FILE *log, int pid, const RunResult *result)
{
    memcheck_write_line(log, pid, "LEAK SUMMARY:");
    for (LeakClass leak_class = 0; leak_class < LEAK_UNJUDGED; leak_class++) {
        char amount[96];
        Writer writer = WRITER_OVER(amount);
        write_amount(&writer, &result->leak_totals[leak_class]);
        memcheck_write_line(log, pid, "   %s: %s", losses[leak_class], amount);
    }
    memcheck_write_line(log, pid, "%s", "");
}
