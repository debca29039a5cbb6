#include "report/json.h"

#include <jansson.h>
#include <string.h>

#include "base/escape.h"

enum { JSON_FORMAT = 1 };

static json_t *text_value(const char *text)
{
    size_t capacity = 3 * strlen(text) + 1;
    AUTO_FREE char *valid = allocate(capacity, 1);
    Writer writer = writer_over(valid, capacity);
    escape_invalid_utf8(&writer, text);
    return json_string(valid);
}

static void set_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, text_value(text));
}

static void set_number(json_t *object, const char *key, uint64_t number)
{
    json_object_set_new(object, key, json_integer((json_int_t)min_u64(number, INT64_MAX)));
}

static void set_address(json_t *object, const char *key, Address address)
{
    json_object_set_new(object, key, json_sprintf("0x%lx", address));
}

static void set_flag(json_t *object, const char *key, bool flag)
{
    if (flag)
        json_object_set_new(object, key, json_true());
}

static json_t *add_object(json_t *object, const char *key)
{
    json_t *added = json_object();
    if (key)
        json_object_set_new(object, key, added);
    else
        json_array_append_new(object, added);
    return added;
}

static json_t *add_array(json_t *object, const char *key)
{
    json_t *added = json_array();
    json_object_set_new(object, key, added);
    return added;
}

static void fill_frame(json_t *object, const Frame *frame)
{
    set_text(object, "function", frame->function);
    set_text(object, "file", frame->file);
    if (frame->line)
        set_number(object, "line", frame->line);
    set_text(object, "source", frame->source);
    set_text(object, "module", frame->module);
    if (frame->module)
        set_address(object, "offset", frame->offset);
    else if (frame->address)
        set_address(object, "address", frame->address);
    set_flag(object, "inlined", frame->inlined);
    set_flag(object, "unloaded", frame->unloaded);
}

static json_t *add_block(json_t *finding, const char *key, const BlockFacts *block)
{
    json_t *object = add_object(finding, key);
    set_address(object, "address", block->address);
    set_number(object, "size", block->size);
    if (block->site)
        json_object_set_new(object, "site", json_sprintf("%08x", block->site));
    set_text(object, "placement", placement_names[block->placement]);
    set_text(object, "family", family_names[block->family]);
    set_flag(object, "freed", block->freed);
    return object;
}

static void set_amount(json_t *object, const LeakFacts *leak)
{
    set_number(object, "bytes", leak->bytes);
    set_number(object, "blocks", leak->blocks);
    if (leak->uniform && leak->blocks > 0)
        set_number(object, "each", leak->bytes / leak->blocks);
}

static void fill_incident(json_t *object, const Incident *incident)
{
    set_text(object, "kind", kind_names[incident->kind]);
    set_text(object, "access", incident->access != ACCESS_UNKNOWN ? access_names[incident->access] : NULL);
    set_text(object, "noticed", kind_is_heap_error(incident->kind) ? noticed_names[incident->noticed] : NULL);
    set_text(object, "area", incident->area != AREA_UNKNOWN ? area_names[incident->area] : NULL);
    if (incident->has_address)
        set_address(object, "address", incident->address);
    if (incident->length)
        set_number(object, "length", incident->length);
    if (incident->kind == KIND_LEAK) {
        set_text(object, "class", leak_class_names[incident->leak.leak_class]);
        set_amount(object, &incident->leak);
    }
    if (incident->kind == KIND_OUT_OF_MEMORY)
        set_number(object, "bytes", incident->leak.bytes);
    if (incident->signal) {
        char name[32];
        Writer writer = WRITER_OVER(name);
        signal_name(&writer, incident->signal);
        set_text(object, "signal", name);
    }
    if (incident->kind == KIND_MISMATCHED_FREE) {
        set_text(object, "released_as", family_names[incident->released_as]);
        if (incident->released_as == incident->block.family)
            set_number(object, "declared_size", incident->declared_size);
    }
    json_t *block = incident->block.address ? add_block(object, "block", &incident->block) : NULL;
    int64_t offset;
    if (incident_offset(incident, &offset))
        json_object_set_new(block, "offset", json_integer(offset));
    if (incident->neighbour.address)
        add_block(object, "neighbour", &incident->neighbour);
}

static void fill_finding(json_t *object, const Finding *finding)
{
    fill_incident(object, &finding->incident);
    set_text(object, "verdict", finding->verdict);
    set_number(object, "pid", (uint64_t)finding->pid);
    set_text(object, "program", finding->program);
    set_number(object, "count", finding->count);
    json_t *stacks = add_object(object, "stacks"), *threads = add_object(object, "threads"),
           *ends = add_object(object, "stack_ends");
    for (StackRole role = 0; role < ROLE_COUNT; role++) {
        const CallStack *stack = &finding->stacks[role];
        if (!stack->present)
            continue;
        json_t *frames = add_array(stacks, role_names[role]);
        VECTOR_EACH (frame, &stack->frames)
            fill_frame(add_object(frames, NULL), frame);
        set_text(ends, role_names[role], stack_end_names[stack->end]);
        if (stack->tid) {
            json_t *thread = add_object(threads, role_names[role]);
            set_number(thread, "tid", (uint64_t)stack->tid);
            set_text(thread, "name", stack->thread_name);
        }
    }
    json_t *notes = add_array(object, "notes");
    VECTOR_EACH (note, &finding->notes)
        json_array_append_new(notes, text_value(*note));
    set_text(object, "rerun", finding->rerun);
    set_text(object, "next", finding->next);
}

static void fill_summary(json_t *object, const RunResult *result)
{
    set_number(object, "status", (uint64_t)result->status);
    set_number(object, "program_status", (uint64_t)result->program_status);
    set_number(object, "processes", result->processes);
    set_number(object, "blocks", result->blocks);
    set_number(object, "paged_blocks", result->paged_blocks);
    set_number(object, "focused_blocks", result->focused_blocks);
    set_number(object, "guards_refused", result->guards_refused);
    set_number(object, "suppressed", result->suppressed);
    set_number(object, "leak_checks", result->leak_checks);
    set_number(object, "failed_leak_checks", result->failed_leak_checks);
    json_t *leaks = result->leak_checks > 0 ? add_object(object, "leaks") : NULL;
    for (LeakClass leak_class = 0; leaks && leak_class < LEAK_CLASS_COUNT; leak_class++)
        set_amount(add_object(leaks, leak_class_names[leak_class]), &result->leak_totals[leak_class]);
    set_flag(object, "left_running", result->left_running);
}

bool json_write_run(FILE *stream, const RunResult *result)
{
    json_t *root = json_object();
    set_number(root, "format", JSON_FORMAT);
    json_t *findings = add_array(root, "findings"), *unchecked = add_array(root, "unchecked");
    VECTOR_EACH (finding, &result->findings)
        fill_finding(add_object(findings, NULL), finding);
    VECTOR_EACH (program, &result->unchecked) {
        json_t *object = add_object(unchecked, NULL);
        set_text(object, "program", program->program);
        set_text(object, "reason", obstacle_names[program->obstacle]);
        set_text(object, "message", program->message);
    }
    fill_summary(add_object(root, "summary"), result);
    bool written = json_dumpf(root, stream, JSON_INDENT(2) | JSON_ENSURE_ASCII) == 0 && fputc('\n', stream) != EOF &&
                   fflush(stream) == 0;
    json_decref(root);
    return written;
}
