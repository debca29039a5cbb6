#include "layout/record.h"

#include <string.h>

#include "base/escape.h"
#include "base/hash.h"
#include "base/sink.h"
#include "base/text.h"
#include "layout/output_file.h"

const char *const record_type_names[] = {"finding", "site", "unchecked", "statistics", "message", "binding", NULL};
const char *const role_names[] = {"access", "locked", "closed",    "opened",    "unloaded",
                                  "loaded", "freed",  "allocated", "neighbour", NULL};
const char *const stack_end_names[] = {"whole", "too-deep", "cut", NULL};

uint64_t record_module_identity(const RecordModule *module)
{
    const char *name = path_basename(module->path);
    return module->build_id_size ? hash_bytes(0, module->build_id, module->build_id_size)
                                 : hash_bytes(1, name, strlen(name));
}

static void write_string(Writer *writer, const char *key, const char *text)
{
    if (!text)
        return;
    writer_format(writer, ",\"%s\":", key);
    escape_json(writer, text);
}

static void write_block(Writer *writer, const char *key, const BlockFacts *block)
{
    if (!block->address)
        return;
    writer_format(writer, ",\n\"%s\":{\"address\":\"0x%lx\",\"size\":%lu", key, block->address, block->size);
    if (block->site)
        writer_format(writer, ",\"site\":\"%08x\"", block->site);
    write_string(writer, "placement", placement_names[block->placement]);
    write_string(writer, "family", family_names[block->family]);
    writer_text(writer, block->freed ? ",\"freed\":true}" : "}");
}

static void write_incident(Writer *writer, const Incident *incident)
{
    write_string(writer, "kind", kind_names[incident->kind]);
    if (incident->problem)
        write_string(writer, "problem", problem_names[incident->problem]);
    write_string(writer, "access", access_names[incident->access]);
    write_string(writer, "noticed", noticed_names[incident->noticed]);
    if (incident->has_address)
        writer_format(writer, ",\"address\":\"0x%lx\"", incident->address);
    if (incident->length)
        writer_format(writer, ",\"length\":\"0x%lx\"", incident->length);
    if (incident->area != AREA_UNKNOWN)
        write_string(writer, "area", area_names[incident->area]);
    if (incident->kind == KIND_MISMATCHED_FREE)
        writer_format(writer, ",\"released_as\":\"%s\",\"declared_size\":\"0x%lx\"",
                      family_names[incident->released_as], incident->declared_size);
    if (kind_is_leak(incident->kind) || incident->kind == KIND_OUT_OF_MEMORY)
        writer_format(writer, ",\"class\":\"%s\",\"bytes\":%lu,\"blocks\":%lu%s",
                      leak_class_names[incident->leak.leak_class], incident->leak.bytes, incident->leak.blocks,
                      incident->leak.uniform ? ",\"uniform\":true" : "");
    if (incident->leak.source != SOURCE_HEAP)
        write_string(writer, "source", source_names[incident->leak.source]);
    if (incident->signal)
        writer_format(writer, ",\"signal\":%d", incident->signal);
    write_block(writer, "block", &incident->block);
    write_block(writer, "neighbour", &incident->neighbour);
}

static void write_statistics(Writer *writer, const Statistics *statistics)
{
    write_string(writer, "ranking", ranking_names[statistics->ranking]);
    writer_format(writer, ",\"site\":\"%08x\"", statistics->site);
    for (Figure figure = 0; figure < FIGURE_COUNT; figure++)
        writer_format(writer, ",\"%s\":%lu", figure_names[figure], min_u64(statistics->figures[figure], INT64_MAX));
    for (size_t i = 0; i < SIZE_BUCKETS; i++)
        writer_format(writer, "%s%lu", i ? "," : ",\"sizes\":[", statistics->sizes[i]);
    writer_char(writer, ']');
}

void record_write_managed(Writer *writer, const ManagedPlace *place)
{
    writer_format(writer, "{\"token\":\"0x%x\",\"il_offset\":\"0x%x\",\"mvid\":\"", place->token, place->il_offset);
    writer_hex_bytes(writer, place->module.mvid, MVID_BYTES);
    writer_char(writer, '"');
    write_string(writer, "function", place->function);
    write_string(writer, "assembly", place->module.name);
    writer_char(writer, '}');
}

static void write_frame(Writer *writer, const RecordFrame *frame)
{
    if (frame->function) {
        writer_text(writer, "{\"function\":");
        escape_json(writer, frame->function);
    } else {
        writer_format(writer, "{\"pc\":\"0x%lx\"", frame->pc);
        if (frame->module != NO_MODULE)
            writer_format(writer, ",\"module\":%d", frame->module);
        if (frame->exact)
            writer_text(writer, ",\"exact\":true");
    }
    if (frame->managed) {
        writer_text(writer, ",\"managed\":");
        record_write_managed(writer, frame->managed);
    }
    if (frame->gap.frames)
        writer_format(writer, ",\"omitted\":%u,\"period\":%u", frame->gap.frames, frame->gap.period);
    writer_char(writer, '}');
}

/* Leaves its object open. */
static void write_stack(Writer *writer, const RecordStack *stack)
{
    writer_format(writer, "{\"end\":\"%s\"", stack_end_names[stack->end]);
    if (stack->tid)
        writer_format(writer, ",\"tid\":%d", stack->tid);
    if (stack->thread_name[0])
        write_string(writer, "thread", stack->thread_name);
    writer_text(writer, ",\"frames\":[");
    for (size_t i = 0; i < stack->count; i++) {
        writer_text(writer, i ? "," : "");
        write_frame(writer, &stack->frames[i]);
    }
    writer_char(writer, ']');
}

static void write_evidence(Writer *writer, const Record *record)
{
    for (size_t i = 0; i < record->evidence_count; i++) {
        const RecordEvidence *evidence = &record->evidence[i];
        writer_text(writer, i ? ",\n{\"text\":" : ",\n\"evidence\":[\n{\"text\":");
        escape_json(writer, evidence->text);
        if (evidence->stack.present) {
            writer_text(writer, ",\"stack\":");
            write_stack(writer, &evidence->stack);
        }
        writer_text(writer, evidence->stack.present ? "}}" : "}");
    }
    writer_text(writer, record->evidence_count ? "]" : "");
    for (size_t i = 0; i < record->mention_count; i++)
        writer_format(writer, "%s{\"address\":\"0x%lx\",\"module\":%d}", i ? "," : ",\n\"mentions\":[",
                      record->mentions[i].address, record->mentions[i].module);
    writer_text(writer, record->mention_count ? "]" : "");
}

static void write_crash(Writer *writer, const CrashFacts *crash)
{
    writer_format(writer, ",\n\"crash\":{\"code\":%d", crash->code);
    if (crash->sender)
        writer_format(writer, ",\"sender\":%d", crash->sender);
    if (crash->system_call)
        writer_format(writer, ",\"system_call\":%d", crash->system_call);
    writer_text(writer, crash->handled ? ",\"handled\":true" : "");
    write_string(writer, "message", crash->message);
    write_string(writer, "exception", crash->exception);
    if (crash->has_instruction) {
        writer_text(writer, ",\"instruction\":\"");
        writer_hex_bytes(writer, crash->instruction, sizeof crash->instruction);
        writer_char(writer, '"');
    }
    write_string(writer, "mapped", mapped_names[crash->mapped]);
    if (crash->mapped == MAPPED_SOMETHING)
        writer_format(writer, ",\"start\":\"0x%lx\",\"end\":\"0x%lx\"", crash->mapping.start, crash->mapping.end);
    write_string(writer, "permissions", crash->permissions);
    write_string(writer, "path", crash->path);
    writer_char(writer, '}');
}

/* In a buffer, room is kept for the modules. */
static void write_threads(Writer *writer, const Record *record)
{
    size_t count = 0;
    for (;
         count < record->thread_count && (writer->drain || writer->length + 2UL * MAX_RECORD_BYTES < writer->capacity);
         count++) {
        const RecordThread *thread = record->thread(record, count);
        writer_text(writer, count ? ",\n" : ",\n\"threads\":[\n");
        write_stack(writer, &thread->stack);
        for (size_t i = 0; i < RECORDED_REGISTERS; i++)
            writer_format(writer, "%s\"%s\":\"0x%lx\"", i ? "," : ",\"registers\":{", register_names[i],
                          thread->registers[i]);
        writer_text(writer, "}}");
    }
    writer_text(writer, count ? "]" : "");
    if (count < record->thread_count + record->missing_threads)
        writer_format(writer, ",\"missing_threads\":%zu", record->thread_count + record->missing_threads - count);
}

static void write_module(Writer *writer, const RecordModule *module)
{
    writer_format(writer, "{\"bias\":\"0x%lx\"", module->bias);
    write_string(writer, "path", module->path);
    if (module->build_id_size) {
        writer_text(writer, ",\"build_id\":\"");
        writer_hex_bytes(writer, module->build_id, module->build_id_size);
        writer_char(writer, '"');
    }
    if (module->modified)
        writer_format(writer, ",\"modified\":\"0x%lx\"", module->modified);
    writer_text(writer, module->unloaded ? ",\"unloaded\":true}" : "}");
}

void record_write_json(Writer *writer, const Record *record)
{
    writer_format(writer, "{\"inquest_record\":%d,\"type\":\"%s\",\"pid\":%d,\"time\":%lu", RECORD_FORMAT,
                  record_type_names[record->type], record->pid, record->time);
    write_string(writer, "host", record->host);
    write_string(writer, "program", record->program);
    write_string(writer, "invoked", record->invoked);
    if (record->type == RECORD_UNCHECKED)
        write_string(writer, "obstacle", obstacle_names[record->obstacle]);
    if (record->message && *record->message)
        write_string(writer, "message", record->message);
    if (record->type == RECORD_STATISTICS)
        write_statistics(writer, &record->statistics);
    if (record->type == RECORD_FINDING || record->type == RECORD_BINDING) {
        writer_format(writer, ",\n\"identity\":\"0x%lx\"", record->identity);
        write_incident(writer, &record->incident);
        if (kind_is_crash(record->incident.kind))
            write_crash(writer, &record->crash);
    }
    writer_text(writer, ",\n\"stacks\":{");
    const char *separator = "";
    for (StackRole role = 0; role < ROLE_COUNT; role++) {
        if (!record->stacks[role].present)
            continue;
        writer_format(writer, "%s\n\"%s\":", separator, role_names[role]);
        write_stack(writer, &record->stacks[role]);
        writer_char(writer, '}');
        separator = ",";
    }
    writer_char(writer, '}');
    write_evidence(writer, record);
    write_threads(writer, record);
    writer_text(writer, ",\n\"modules\":[");
    for (size_t i = 0; i < record->module_count; i++) {
        writer_text(writer, i ? ",\n" : "\n");
        write_module(writer, &record->modules[i]);
    }
    writer_text(writer, "]}\n");
}

int record_store(const char *directory, const Record *record)
{
    static OutputFile file; /* these are too large for a handler's stack */
    static Sink sink;
    output_file_create_numbered(&file, directory, record->host, record->pid, ".json");
    if (file.fd < 0)
        return file.fd;
    sink_init(&sink, file.fd);
    record_write_json(&sink.writer, record);
    int result = sink_finish(&sink);
    if (result == 0)
        return output_file_publish(&file);
    output_file_discard(&file);
    return result;
}
