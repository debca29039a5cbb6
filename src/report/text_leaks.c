/* What a process holds, and its statistics. */
#include "report/text.h"

#include "base/text.h"
#include "report/text_parts.h"

enum { SHOWN_PROCESSES = 3 };

static void write_entry(TextOutput out, const char *title, const char *verdict, const CallStack *stack)
{
    put(out, RED, title);
    put_line(out, BOLD, verdict, "");
    Columns columns = {0};
    columns_fit(&columns, stack);
    put_frames(out, stack, columns);
    fputc('\n', out.stream);
}

void text_write_holdings(TextOutput out, const Holdings *holdings, size_t limit)
{
    put(out, BOLD, "inquest: ");
    put(out, BOLD, holdings->verdict);
    put_process(out, holdings->program, holdings->pid);
    fputc('\n', out.stream);
    size_t shown = min_u64(holdings->findings.count, limit ? limit : SIZE_MAX);
    for (size_t i = 0; i < shown; i++) {
        AUTO_FREE char *rank = format_text("%zu. ", i + 1);
        write_entry(out, rank, holdings->findings.items[i].verdict,
                    &holdings->findings.items[i].stacks[ROLE_ALLOCATED]);
    }
    char text[128];
    Writer writer = WRITER_OVER(text);
    writer_count(&writer, holdings->stacks - shown, "more stack", "s");
    if (shown < holdings->stacks)
        put_line(out, PLAIN, text, "; --top 0 lists all");
    VECTOR_EACH (note, &holdings->notes)
        put_line(out, BOLD, "note: ", *note);
    writer = WRITER_OVER(text);
    writer_text(&writer, "the process was stopped for ");
    writer_duration(&writer, holdings->pause);
    if (holdings->pause)
        put_line(out, BOLD, "note: ", text);
    put_line(out, GREEN, "next: ", holdings->next);
}

static void write_process(TextOutput out, const ProcessStatistics *process)
{
    char text[8 * KIB];
    Writer writer = WRITER_OVER(text);
    statistics_write(&writer, &process->totals);
    put(out, BOLD, "inquest: statistics");
    put_process(out, process->program, process->pid);
    fprintf(out.stream, "%s\n", text);
    VECTOR_EACH (entry, &process->ranked) {
        writer = WRITER_OVER(text);
        statistics_write(&writer, &entry->statistics);
        write_entry(out, "", text, &entry->stack);
    }
}

void text_write_statistics(TextOutput out, const RunResult *result)
{
    for (size_t i = 0; i < min_u64(result->statistics.count, SHOWN_PROCESSES); i++)
        write_process(out, &result->statistics.items[i]);
    if (result->statistics.count > SHOWN_PROCESSES) {
        AUTO_FREE char *text =
            format_text("these are the %d busiest of %zu processes; --json has the statistics of all", SHOWN_PROCESSES,
                        result->statistics.count);
        text_write_message(out, text);
    }
}
