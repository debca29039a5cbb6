#include "layout/record.h"

#include "base/escape.h"
#include "base/text.h"

static const char *access_verb(const Incident *incident)
{
    static const char *const verbs[] = {"accessed", "read", "written", "called", "released"};
    if (incident->kind == KIND_CRASH)
        return "crashed";
    if (incident->kind == KIND_OUT_OF_MEMORY)
        return "requested";
    if (incident->kind == KIND_DOUBLE_FREE)
        return "freed again";
    return incident_seen_late(incident) ? "noticed" : verbs[incident->access];
}

void record_write_heading(Writer *writer, const Incident *incident, StackRole role, int tid, const char *thread_name)
{
    writer_text(writer, role == ROLE_ACCESS      ? access_verb(incident)
                        : role == ROLE_NEIGHBOUR ? "the next block was allocated"
                                                 : role_names[role]);
    if (tid)
        writer_format(writer, " %s thread %d", incident->kind == KIND_CRASH ? "in" : "by", tid);
    if (tid && thread_name[0]) {
        writer_text(writer, " \"");
        escape_terminal(writer, thread_name);
        writer_char(writer, '"');
    }
}

static void write_stack(Writer *writer, const Record *record, StackRole role)
{
    const RecordStack *stack = &record->stacks[role];
    record_write_heading(writer, &record->incident, role, stack->tid, stack->thread_name);
    writer_text(writer, ":\n");
    for (size_t i = 0; i < stack->count; i++) {
        const RecordFrame *frame = &stack->frames[i];
        if (frame->function)
            writer_format(writer, "  #%02zu %s\n", i, frame->function);
        else if (frame->module == NO_MODULE)
            writer_format(writer, "  #%02zu 0x%lx\n", i, frame->pc);
        else
            writer_format(writer, "  #%02zu [%d] 0x%lx%s\n", i, frame->module,
                          frame->pc - record->modules[frame->module].bias, frame->exact ? " (pc)" : "");
    }
    if (stack->end != STACK_WHOLE)
        writer_text(writer, stack->end == STACK_CUT ? "  ... callers unknown\n" : "  ... more frames\n");
}

static void write_modules(Writer *writer, const Record *record)
{
    writer_text(writer, "modules:\n");
    for (size_t i = 0; i < record->module_count; i++) {
        const RecordModule *module = &record->modules[i];
        writer_format(writer, "  [%zu] ", i);
        escape_terminal(writer, module->path);
        writer_text(writer, " {");
        writer_hex_bytes(writer, module->build_id, module->build_id_size);
        writer_text(writer, module->unloaded ? "} (unloaded)\n" : "}\n");
    }
}

static void write_process(Writer *writer, const Record *record)
{
    writer_text(writer, "   [");
    escape_terminal(writer, path_basename(record->program));
    writer_format(writer, ", pid %d]\n", record->pid);
}

static void write_statistics(Writer *writer, const Record *record)
{
    bool ranked = record->statistics.ranking != RANKING_NONE;
    writer_text(writer, ranked ? "inquest: " : "inquest: statistics");
    if (!ranked)
        write_process(writer, record);
    statistics_write(writer, &record->statistics);
    if (ranked) {
        write_process(writer, record);
        write_stack(writer, record, ROLE_ALLOCATED);
        write_modules(writer, record);
    }
}

void record_write_console(Writer *writer, const Record *record)
{
    if (record->type == RECORD_UNCHECKED) {
        writer_text(writer, "inquest: ");
        obstacle_explain(writer, record->obstacle, record->program);
        writer_char(writer, '\n');
        return;
    }
    if (record->type == RECORD_STATISTICS) {
        write_statistics(writer, record);
        return;
    }
    const Incident *incident = &record->incident;
    writer_format(writer, "inquest: %s: ", incident_title(incident));
    incident_verdict(writer, incident);
    write_process(writer, record);
    for (StackRole role = 0; role < ROLE_COUNT; role++)
        if (record->stacks[role].present)
            write_stack(writer, record, role);
    write_modules(writer, record);
    if (incident->kind == KIND_LEAK)
        return;
    writer_text(writer, "next: ");
    if (incident->block.site && (incident_seen_late(incident) || incident->noticed == NOTICED_BY_POISON))
        writer_format(writer, "add --focus %08x%s to stop at the instruction; ", incident->block.site,
                      incident_guard_options(incident));
    writer_text(writer, "under inquest run, and while it lasts, reports have names and lines\n");
}
