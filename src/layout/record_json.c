#include "layout/record.h"

#include <errno.h>
#include <fcntl.h>

#include "base/escape.h"
#include "base/system.h"

const char *const record_type_names[] = {"finding", "site", "unchecked", NULL};
const char *const role_names[] = {"access", "freed", "allocated", "neighbour", NULL};
const char *const stack_end_names[] = {"whole", "too-deep", "cut", NULL};

static void write_string(Writer *writer, const char *key, const char *text)
{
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
    if (incident->kind == KIND_LEAK || incident->kind == KIND_OUT_OF_MEMORY)
        writer_format(writer, ",\"class\":\"%s\",\"bytes\":%lu,\"blocks\":%lu%s",
                      leak_class_names[incident->leak.leak_class], incident->leak.bytes, incident->leak.blocks,
                      incident->leak.uniform ? ",\"uniform\":true" : "");
    if (incident->signal)
        writer_format(writer, ",\"signal\":%d", incident->signal);
    write_block(writer, "block", &incident->block);
    write_block(writer, "neighbour", &incident->neighbour);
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
    writer_char(writer, '}');
}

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
    writer_text(writer, "]}");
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
    if (record->type == RECORD_UNCHECKED)
        write_string(writer, "obstacle", obstacle_names[record->obstacle]);
    if (record->type == RECORD_FINDING) {
        writer_format(writer, ",\n\"identity\":\"0x%lx\"", record->identity);
        write_incident(writer, &record->incident);
    }
    writer_text(writer, ",\n\"stacks\":{");
    const char *separator = "";
    for (StackRole role = 0; role < ROLE_COUNT; role++) {
        if (!record->stacks[role].present)
            continue;
        writer_format(writer, "%s\n\"%s\":", separator, role_names[role]);
        write_stack(writer, &record->stacks[role]);
        separator = ",";
    }
    writer_text(writer, "},\n\"modules\":[");
    for (size_t i = 0; i < record->module_count; i++) {
        writer_text(writer, i ? ",\n" : "\n");
        write_module(writer, &record->modules[i]);
    }
    writer_text(writer, "]}\n");
}

/* The host comes from the watched process, so it is kept from steering the path. */
static void write_file_name(Writer *name, const Record *record, unsigned serial)
{
    writer_text(name, "inquest-");
    for (size_t i = 0; i < 64 && record->host[i]; i++) {
        char c = record->host[i];
        bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' || c == '-';
        writer_char(name, (char)(plain ? c : '_'));
    }
    writer_format(name, "-%d-%u.json", record->pid, serial);
}

int record_store(const char *directory, const Record *record, const char *json, size_t size)
{
    SYSTEM_CALL(SYS_mkdirat, AT_FDCWD, directory, 0777);
    CLEANUP(system_close) int folder = system_open(directory, O_PATH | O_DIRECTORY, 0);
    if (folder < 0)
        return folder;
    for (unsigned serial = 1;; serial++) {
        char buffer[128];
        Writer name = WRITER_OVER(buffer);
        write_file_name(&name, record, serial);
        CLEANUP(system_close)
        int fd = (int)SYSTEM_CALL(SYS_openat, folder, buffer, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd == -EEXIST)
            continue;
        if (fd < 0)
            return fd;
        int result = system_write_all(fd, json, size);
        if (result < 0)
            SYSTEM_CALL(SYS_unlinkat, folder, buffer, 0);
        return result;
    }
}
