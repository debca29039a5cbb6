#include "layout/record.h"

#include <string.h>

#include "base/escape.h"
#include "base/hash.h"
#include "base/text.h"

enum { MAX_LISTED = 64, MAX_CAUSE_BYTES = 1200, REMEMBERED_STACKS = 64, OMISSION_BYTES = 64 };

/* Modules are numbered in the order of their first use, so those of the first stack come first. */
typedef struct {
    const Record *record;
    Writer *writer;
    bool terse; /* modules go without their folders */
    size_t count;
    int listed[MAX_LISTED];
} Console;

static const char *access_verb(const Incident *incident)
{
    static const char *const verbs[] = {"accessed", "read", "written", "called", "released"};
    if (kind_is_of_check(incident->kind) && incident->problem && !incident->access)
        return problem_facts[incident->problem].verb;
    if (kind_is_crash(incident->kind))
        return incident->kind == KIND_UNHANDLED_EXCEPTION ? "thrown" : "crashed";
    if (incident->kind == KIND_OUT_OF_MEMORY)
        return "requested";
    if (incident->kind == KIND_DOUBLE_FREE)
        return "freed again";
    return incident_seen_late(incident) ? "noticed" : verbs[incident->access];
}

void record_write_thread(Writer *writer, int tid, const char *name)
{
    writer_format(writer, "thread %d", tid);
    if (name && name[0]) {
        writer_text(writer, " \"");
        escape_terminal(writer, name);
        writer_char(writer, '"');
    }
}

void record_write_heading(Writer *writer, const Incident *incident, StackRole role, int tid, const char *thread_name)
{
    writer_text(writer, role == ROLE_ACCESS      ? access_verb(incident)
                        : role == ROLE_NEIGHBOUR ? "the next block was allocated"
                                                 : role_names[role]);
    if (tid) {
        writer_text(writer, kind_is_crash(incident->kind) ? " in " : " by ");
        record_write_thread(writer, tid, thread_name);
    }
}

void record_write_verdict(Writer *writer, const Incident *incident, const char *message)
{
    incident_verdict(writer, incident);
    if ((kind_is_of_check(incident->kind) || incident->kind == KIND_UNHANDLED_EXCEPTION) && message)
        writer_text(writer, message);
}

void record_write_gap(Writer *writer, Gap gap)
{
    writer_text(writer, gap.frames == UNCOUNTED_FRAMES ? "... frames may be missing here" : "... ");
    if (gap.frames == UNCOUNTED_FRAMES)
        return;
    writer_count(writer, gap.frames, "more frame", "s");
    if (gap.period == 0)
        writer_text(writer, " left out");
    else
        writer_format(writer, gap.period == 1 ? " like the one above" : " that repeat the %u above", gap.period);
}

static void write_module_name(Writer *writer, const RecordModule *module, bool terse)
{
    escape_terminal(writer, terse ? path_basename(module->path) : module->path);
    writer_text(writer, " {");
    writer_hex_bytes(writer, module->build_id, module->build_id_size);
    writer_char(writer, '}');
}

static void write_place(Console *console, const RecordFrame *frame)
{
    const RecordModule *module = &console->record->modules[frame->module];
    size_t number = 0;
    while (number < console->count && console->listed[number] != frame->module)
        number++;
    if (number < MAX_LISTED) {
        console->listed[number] = frame->module;
        console->count += number == console->count;
        writer_format(console->writer, "[%zu]", number);
    } else {
        writer_text(console->writer, "(in ");
        write_module_name(console->writer, module, true);
        writer_char(console->writer, ')');
    }
    writer_format(console->writer, " 0x%lx%s", frame->pc - module->bias, frame->exact ? " (pc)" : "");
}

static void write_frames(Console *console, const RecordStack *stack)
{
    Writer *writer = console->writer;
    for (size_t i = 0; i < stack->count; i++) {
        const RecordFrame *frame = &stack->frames[i];
        writer_format(writer, "  #%02zu ", i);
        if (frame->function)
            escape_terminal(writer, frame->function);
        else if (frame->module == NO_MODULE)
            writer_format(writer, "0x%lx", frame->pc);
        else
            write_place(console, frame);
        if (frame->gap.frames) {
            writer_text(writer, "\n  ");
            record_write_gap(writer, frame->gap);
        }
        writer_char(writer, '\n');
    }
    if (stack->end != STACK_WHOLE)
        writer_text(writer, stack->end == STACK_CUT ? "  ... callers unknown\n" : "  ... more frames\n");
}

static void write_modules(const Console *console, Writer *writer)
{
    writer_text(writer, "modules:\n");
    for (size_t i = 0; i < console->count; i++) {
        const RecordModule *module = &console->record->modules[console->listed[i]];
        writer_format(writer, "  [%zu] ", i);
        write_module_name(writer, module, console->terse);
        writer_text(writer, module->unloaded ? " (unloaded)\n" : "\n");
    }
}

/* What the report would take if it ended here. */
static size_t size_with_modules(const Console *console)
{
    Writer *writer = console->writer;
    size_t length = writer->length;
    write_modules(console, writer);
    size_t size = writer->overflowed ? SIZE_MAX / 2 : writer->length;
    writer_truncate(writer, length);
    return size;
}

static uint64_t hash_of(const RecordStack *stack)
{
    uint64_t hash = stack->end;
    for (size_t i = 0; i < stack->count; i++)
        hash = hash_word(hash, stack->frames[i].pc ^ (Address)stack->frames[i].function);
    return hash;
}

static void write_other_threads(Console *console, size_t budget)
{
    const Record *record = console->record;
    Writer *writer = console->writer;
    struct {
        uint64_t hash;
        int tid;
    } shown[REMEMBERED_STACKS];
    size_t shown_count = 0, omitted = record->missing_threads;
    for (size_t i = 1; i < record->thread_count; i++) {
        const RecordStack *stack = &record->thread(record, i)->stack;
        size_t length = writer->length, modules = console->count, twin = 0;
        uint64_t hash = hash_of(stack);
        while (twin < shown_count && shown[twin].hash != hash)
            twin++;
        record_write_thread(writer, stack->tid, stack->thread_name);
        if (twin < shown_count) {
            writer_format(writer, ": as thread %d\n", shown[twin].tid);
        } else {
            writer_text(writer, ":\n");
            write_frames(console, stack);
        }
        if (size_with_modules(console) + OMISSION_BYTES > budget) {
            writer_truncate(writer, length);
            console->count = modules;
            omitted++;
        } else if (twin == shown_count && twin < REMEMBERED_STACKS) {
            shown[shown_count].hash = hash;
            shown[shown_count++].tid = stack->tid;
        }
    }
    if (omitted) {
        writer_text(writer, "omitted: ");
        writer_count(writer, omitted, "thread", "s\n");
        writer_text(writer, omitted == 1 ? "\n" : "");
    }
}

static void write_process(Writer *writer, const Record *record)
{
    writer_text(writer, "   [");
    escape_terminal(writer, path_basename(record->program));
    writer_format(writer, ", pid %d]\n", record->pid);
}

static void write_header(Writer *writer, const Record *record)
{
    bool is_finding = record->type == RECORD_FINDING,
         ranked = !is_finding && record->statistics.ranking != RANKING_NONE;
    writer_format(writer, "inquest: %s%s",
                  is_finding ? incident_title(&record->incident)
                  : ranked   ? ""
                             : "statistics",
                  is_finding ? ": " : "");
    char verdict[MAX_CAUSE_BYTES];
    Writer plain = WRITER_OVER(verdict);
    if (is_finding)
        record_write_verdict(&plain, &record->incident, record->message);
    escape_terminal(writer, verdict);
    if (ranked)
        statistics_write(writer, &record->statistics);
    write_process(writer, record);
    if (!is_finding && !ranked)
        statistics_write(writer, &record->statistics);
}

static void write_cause(Console *console)
{
    char cause[MAX_CAUSE_BYTES];
    Writer plain = writer_over(cause, console->terse ? 120 : sizeof cause);
    crash_write_cause(&plain, &console->record->incident, &console->record->crash);
    writer_text(console->writer, "cause: ");
    escape_terminal(console->writer, cause);
    writer_text(console->writer, plain.overflowed ? "...\n" : "\n");
}

static void write_essentials(Console *console)
{
    const Record *record = console->record;
    if (record->crash.handled) /* the handler may have left a line of its own unfinished */
        writer_char(console->writer, '\n');
    write_header(console->writer, record);
    if (record->type == RECORD_FINDING && kind_is_crash(record->incident.kind))
        write_cause(console);
    for (StackRole role = 0; role < ROLE_COUNT; role++) {
        const RecordStack *stack = &record->stacks[role];
        if (!stack->present)
            continue;
        record_write_heading(console->writer, &record->incident, role, stack->tid, stack->thread_name);
        writer_text(console->writer, ":\n");
        write_frames(console, stack);
    }
    for (size_t i = 0; i < record->evidence_count; i++) {
        const RecordEvidence *item = &record->evidence[i];
        writer_text(console->writer, item->stack.present ? "" : "message: ");
        escape_terminal(console->writer, item->text);
        writer_text(console->writer, item->stack.present ? ":\n" : "\n");
        if (item->stack.present)
            write_frames(console, &item->stack);
    }
}

static void write_next(Writer *writer, const Incident *incident)
{
    writer_text(writer, "next: ");
    if (incident->problem)
        writer_format(writer, "%s; ", problem_facts[incident->problem].advice);
    if (incident->block.site && (incident_seen_late(incident) || incident->noticed == NOTICED_BY_POISON))
        writer_format(writer, "add --focus %08x%s to stop at the instruction; ", incident->block.site,
                      incident_guard_options(incident));
    writer_text(writer, "pass this log to 'inquest symbolize' for names and lines\n");
}

void record_write_console(Writer *writer, const Record *record, size_t budget)
{
    if (record->type == RECORD_UNCHECKED) {
        writer_text(writer, "inquest: ");
        obstacle_explain(writer, record->obstacle, record->program);
        writer_char(writer, '\n');
        return;
    }
    if (record->type == RECORD_MESSAGE) {
        writer_format(writer, "inquest: %s", record->message);
        return;
    }
    Console console = {.record = record, .writer = writer};
    write_essentials(&console);
    if (size_with_modules(&console) + (record->thread_count > 1 ? OMISSION_BYTES : 0) > budget) {
        writer_truncate(writer, 0);
        console.terse = true;
        write_essentials(&console);
    }
    write_other_threads(&console, budget);
    if (console.count > 0 || record->type == RECORD_FINDING)
        write_modules(&console, writer);
    size_t length = writer->length;
    if (record->type == RECORD_FINDING && record->incident.kind != KIND_LEAK)
        write_next(writer, &record->incident);
    if (writer->length > budget)
        writer_truncate(writer, length);
}
