#include "report/text.h"

#include <signal.h>

#include "base/hash.h"
#include "report/dotnet_crash.h"
#include "report/text_parts.h"

void text_write_message(TextOutput out, const char *text)
{
    put_line(out, BOLD, "inquest: ", text);
}

static void write_stack(TextOutput out, const Finding *finding, StackRole role, Columns columns)
{
    const CallStack *stack = &finding->stacks[role];
    char heading[256];
    Writer writer = WRITER_OVER(heading);
    record_write_heading(&writer, &finding->incident, role, stack->tid, stack->thread_name ? stack->thread_name : "");
    put_line(out, BOLD, heading, ":");
    put_frames(out, stack, columns);
}

static uint64_t hash_of(const CallStack *stack)
{
    uint64_t hash = 0;
    VECTOR_EACH (frame, &stack->frames)
        hash = hash_word(hash, frame->address);
    return hash;
}

/* They are seldom the cause, so only a few stacks are shown, and only their innermost frames. */
static void write_other_threads(TextOutput out, const Crash *crash)
{
    enum { SHOWN_STACKS = 4, SHOWN_FRAMES = 8 };
    struct {
        CallStack stack;
        uint64_t hash;
        size_t twins;
    } shown[SHOWN_STACKS];
    size_t count = 0, rest = crash->missing_threads;
    for (size_t i = 1; i < crash->threads.count; i++) {
        uint64_t hash = hash_of(&crash->threads.items[i].stack);
        size_t at = 0;
        while (at < count && shown[at].hash != hash)
            at++;
        if (at < count)
            shown[at].twins++;
        else if (count < SHOWN_STACKS)
            shown[count++] = (__typeof__(*shown)){crash->threads.items[i].stack, hash, 0};
        else
            rest++;
    }
    char line[256];
    for (size_t i = 0; i < count; i++) {
        CallStack *stack = &shown[i].stack;
        Writer writer = WRITER_OVER(line);
        record_write_thread(&writer, stack->tid, stack->thread_name);
        if (shown[i].twins)
            writer_format(&writer, " and %zu more", shown[i].twins);
        put_line(out, DIM, line, ":");
        stack->end = stack->frames.count > SHOWN_FRAMES ? STACK_WHOLE : stack->end;
        stack->frames.count = min_u64(stack->frames.count, SHOWN_FRAMES);
        Columns columns = {0};
        columns_fit(&columns, stack);
        put_frames(out, stack, columns);
    }
    Writer writer = WRITER_OVER(line);
    writer_count(&writer, rest, "more thread", "s");
    if (rest > 0)
        put_line(out, DIM, line,
                 rest > crash->missing_threads ? "; --json has all that could be read" : " could not be read");
}

static void write_evidence(TextOutput out, const Finding *finding, Columns columns)
{
    VECTOR_EACH (evidence, &finding->evidence) {
        put_line(out, evidence->stack.present ? BOLD : PLAIN, evidence->text, evidence->stack.present ? ":" : "");
        if (evidence->stack.present)
            put_frames(out, &evidence->stack, columns);
    }
}

void text_write_evidence(TextOutput out, const Finding *finding)
{
    Columns columns = {0};
    VECTOR_EACH (evidence, &finding->evidence)
        columns_fit(&columns, &evidence->stack);
    for (StackRole role = 0; role < ROLE_NEIGHBOUR; role++)
        columns_fit(&columns, &finding->stacks[role]);
    bool is_cycle = incident_is_cycle(&finding->incident),
         leads = is_cycle ||
                 !(kind_is_of_check(finding->incident.kind) || finding->incident.kind == KIND_UNHANDLED_EXCEPTION);
    if (leads)
        write_evidence(out, finding, columns);
    for (StackRole role = 0; role < ROLE_NEIGHBOUR && !is_cycle; role++)
        if (finding->stacks[role].present)
            write_stack(out, finding, role, columns);
    if (!leads)
        write_evidence(out, finding, columns);
}

void text_write_finding(TextOutput out, const Finding *finding)
{
    put(out, BOLD, "inquest: ");
    put(out, kind_is_note(finding->incident.kind) ? BOLD : RED, incident_title(&finding->incident));
    fputs(": ", out.stream);
    put(out, BOLD, finding->verdict);
    put_process(out, finding->program, finding->pid);
    if (finding->crash.cause)
        put_line(out, BOLD, "cause: ", finding->crash.cause);
    fputc('\n', out.stream);
    text_write_evidence(out, finding);
    write_other_threads(out, &finding->crash);
    if (kind_is_crash(finding->incident.kind))
        text_write_dotnet_crash(out, &finding->stacks[ROLE_ACCESS]);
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
    size_t errors = run_result_count(result, kind_is_heap_error);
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
    if (result->sampled) {
        writer_count(&writer, result->paged_blocks, "sampled block", "s");
    } else {
        writer_count(&writer, result->blocks, "block", "s");
        writer_text(&writer, " (");
        writer_grouped(&writer, result->paged_blocks);
        writer_text(&writer, " paged)");
    }

    if (result->killed_by) {
        writer_text(&writer, "; the program was ended by ");
        signal_name(&writer, result->killed_by);
        writer_text(&writer, result->findings.count == 0 ? " before the final check of its heap" : "");
    }
    text_write_message(out, line);
}

static void write_checks(TextOutput out, const RunResult *result, bool hides_leaks)
{
    char line[256];
    Writer writer = WRITER_OVER(line);
    uint64_t errors = 0, descriptors = 0;
    VECTOR_EACH (finding, &result->findings) {
        Kind kind = finding->incident.kind;
        errors += finding->incident.problem && (kind_fails_run(kind) || kind_is_crash(kind));
        descriptors += finding->incident.kind == KIND_FD_LEAK ? finding->incident.leak.blocks : 0;
    }
    writer_text(&writer, "--check ");
    option_write_choices(&writer, CHECK_NAMES, result->checks);
    writer_text(&writer, errors ? " found " : " found no errors");
    if (errors)
        writer_count(&writer, errors, "error", "s");
    writer_text(&writer, descriptors ? "; " : "");
    if (descriptors)
        writer_count(&writer, descriptors, "descriptor", "s");
    writer_text(&writer, descriptors ? " left open" : "");
    writer_text(&writer, hides_leaks ? "; --leak-limit 0 lists them all" : "");
    text_write_message(out, line);
}

static void write_unreported_death(TextOutput out, int number)
{
    char line[128];
    Writer writer = WRITER_OVER(line);
    writer_text(&writer, "the program was ended by ");
    signal_name(&writer, number);
    writer_text(&writer, ", and there is no report");
    if (number != SIGINT && number != SIGTERM && number != SIGPIPE &&
        number != SIGHUP) /* these are how it is stopped */
        text_write_message(out, line);
}

static void write_leak_totals(TextOutput out, const RunResult *result, bool all_shown)
{
    char line[512];
    Writer writer = WRITER_OVER(line);
    writer_text(&writer, result->ended_early ? "a process was ended before its check for leaks; in the others: " : "");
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
    text_write_statistics(out, result);
    size_t errors = 0, leaks = 0, descriptor_leaks = 0;
    uint64_t lost_blocks_shown = 0;
    VECTOR_EACH (finding, &result->findings) {
        errors += !kind_is_leak(finding->incident.kind);
        if (finding->incident.kind == KIND_FD_LEAK && (leak_limit == 0 || descriptor_leaks++ < leak_limit))
            text_write_finding(out, finding);
        if (finding->incident.kind == KIND_LEAK && (leak_limit == 0 || leaks++ < leak_limit)) {
            text_write_finding(out, finding);
            lost_blocks_shown += leak_is_lost(&finding->incident.leak) ? finding->incident.leak.blocks : 0;
        }
    }
    if (!result->crash_only)
        write_outcome(out, result);
    else if (errors > 1 || (errors == 1 && result->findings.items->count > 1))
        text_write_message(out, "several processes crashed");
    else if (errors == 0 && result->killed_by)
        write_unreported_death(out, result->killed_by);
    if (result->checks && result->processes > 0)
        write_checks(out, result, leak_limit > 0 && descriptor_leaks > leak_limit);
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
