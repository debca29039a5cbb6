#include "profile/log.h"

#include <string.h>

#include "base/escape.h"

static void write_text(FILE *stream, const char *key, const char *text)
{
    if (!text)
        return;
    size_t capacity = 6 * strlen(text) + 3;
    AUTO_FREE char *quoted = allocate(capacity, 1);
    Writer writer = writer_over(quoted, capacity);
    escape_json(&writer, text);
    fprintf(stream, ",\"%s\":%s", key, quoted);
}

static void write_head(FILE *stream, const Profile *profile)
{
    fprintf(stream, "{\"" LOG_MARK "\":%d,\"pid\":%d,\"start\":%lu,\"interval\":%lu,\"scheduled\":%s,\"limited\":%s",
            LOG_FORMAT, profile->pid, profile->start, profile->interval, profile->scheduled ? "true" : "false",
            profile->limited ? "true" : "false");
    write_text(stream, "program", profile->program);
    fputs("}\n", stream);
}

static void write_module(FILE *stream, const RecordModule *module, size_t place)
{
    char id[2 * MAX_BUILD_ID + 1];
    Writer writer = WRITER_OVER(id);
    writer_hex_bytes(&writer, module->build_id, module->build_id_size);
    fprintf(stream, "{\"module\":%zu,\"bias\":\"0x%lx\",\"build_id\":\"%s\",\"modified\":\"0x%lx\"", place,
            module->bias, id, module->modified);
    write_text(stream, "path", module->path);
    fputs("}\n", stream);
}

static void write_frame(FILE *stream, const RecordFrame *frame)
{
    fprintf(stream, "[%d,\"0x%lx\",%s", frame->module, frame->pc, frame->exact ? "true" : "false");
    if (frame->managed) {
        const char *function = frame->managed->function, *assembly = frame->managed->module.name;
        size_t capacity = 6 * (strlen(function ? function : "") + strlen(assembly ? assembly : "")) + KIB;
        AUTO_FREE char *text = allocate(capacity, 1);
        Writer writer = writer_over(text, capacity);
        record_write_managed(&writer, frame->managed);
        fprintf(stream, ",%s", text);
    }
    fputc(']', stream);
}

static void write_stack(FILE *stream, const Unwound *stack, size_t place)
{
    fprintf(stream, "{\"frames\":[");
    VECTOR_EACH (frame, &stack->frames) {
        fputs(frame == stack->frames.items ? "" : ",", stream);
        write_frame(stream, frame);
    }
    fprintf(stream, "],\"stack\":%zu,\"end\":\"%s\"}\n", place, stack_end_names[stack->end]);
}

static void write_sample(FILE *stream, const Profile *profile, const Spell *spell)
{
    const ProfileThread *thread = &profile->threads.items[spell->thread];
    const Situation *situation = &profile->situations.items[spell->situation];
    fprintf(stream, "{\"tid\":%d,\"stack\":%zu,\"wait\":\"%s\",\"moved\":%s", thread->tid, situation->stack,
            wait_kind_names[situation->kind], spell->moved ? "true" : "false");
    write_text(stream, "name", thread->name);
    fputs(situation->is_timed ? ",\"timed\":true" : "", stream);
    write_text(stream, "call", situation->call);
    write_text(stream, "object", situation->object);
    if (situation->address)
        fprintf(stream, ",\"address\":\"0x%lx\"", situation->address);
    fputs("}\n", stream);
}

static void write_holding(FILE *stream, const Profile *profile, const Holding *holding)
{
    const ProfileThread *thread = &profile->threads.items[holding->thread];
    fprintf(stream, "{\"holds\":\"0x%lx\",\"tid\":%d,\"stack\":%zu", holding->lock, thread->tid, holding->stack);
    write_text(stream, "name", thread->name);
    fputs("}\n", stream);
}

void log_write_probe(LogWriter *writer, const Recorder *recorder, const StackStore *store)
{
    const Profile *profile = recorder->profile;
    if (profile->probes.count == 1)
        write_head(writer->stream, profile);
    for (; writer->modules < store->modules.count; writer->modules++)
        write_module(writer->stream, &store->modules.items[writer->modules], writer->modules);
    for (; writer->stacks < store->stacks.count; writer->stacks++)
        write_stack(writer->stream, &store->stacks.items[writer->stacks], writer->stacks);
    const Moment *moment = &profile->probes.items[profile->probes.count - 1];
    fprintf(writer->stream,
            "{\"probe\":%zu,\"time\":%lu,\"on_processor\":%lu,\"in_run_queue\":%lu,\"throttled\":%lu}\n",
            profile->probes.count, moment->time, moment->on_processor, moment->in_run_queue, moment->throttled);
    VECTOR_EACH (latest, &recorder->last_spells) {
        const Spell *spell = *latest ? &profile->spells.items[*latest - 1] : NULL;
        if (spell && spell->first + spell->count == profile->probes.count)
            write_sample(writer->stream, profile, spell);
    }
    for (; writer->holdings < profile->holdings.count; writer->holdings++)
        write_holding(writer->stream, profile, &profile->holdings.items[writer->holdings]);
}
