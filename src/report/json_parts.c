#include "report/json_parts.h"

#include <string.h>

#include "base/escape.h"

json_t *text_value(const char *text)
{
    size_t capacity = 3 * strlen(text) + 1;
    AUTO_FREE char *valid = allocate(capacity, 1);
    Writer writer = writer_over(valid, capacity);
    escape_invalid_utf8(&writer, text);
    return json_string(valid);
}

void set_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, text_value(text));
}

void set_number(json_t *object, const char *key, uint64_t number)
{
    json_object_set_new(object, key, json_integer((json_int_t)min_u64(number, INT64_MAX)));
}

void set_address(json_t *object, const char *key, Address address)
{
    json_object_set_new(object, key, json_sprintf("0x%lx", address));
}

void set_flag(json_t *object, const char *key, bool flag)
{
    if (flag)
        json_object_set_new(object, key, json_true());
}

json_t *add_object(json_t *object, const char *key)
{
    json_t *added = json_object();
    if (key)
        json_object_set_new(object, key, added);
    else
        json_array_append_new(object, added);
    return added;
}

json_t *add_array(json_t *object, const char *key)
{
    json_t *added = json_array();
    json_object_set_new(object, key, added);
    return added;
}

void fill_frame(json_t *object, const Frame *frame)
{
    set_text(object, "function", frame->function);
    set_text(object, "file", frame->file);
    if (frame->line)
        set_number(object, "line", frame->line);
    set_text(object, "source", frame->source);
    set_text(object, "module", frame->module);
    if (frame->module && !frame->managed && frame->offset)
        set_address(object, "offset", frame->offset);
    else if (frame->address && (!frame->module || frame->managed))
        set_address(object, "address", frame->address);
    set_flag(object, "inlined", frame->inlined);
    set_flag(object, "unloaded", frame->unloaded);
    set_flag(object, "callers_missing", frame->gap.frames == UNCOUNTED_FRAMES);
    if (frame->gap.frames && frame->gap.frames != UNCOUNTED_FRAMES)
        set_number(object, "omitted", frame->gap.frames);
    if (frame->gap.period)
        set_number(object, "period", frame->gap.period);
    set_flag(object, "managed", frame->managed);
    if (frame->token)
        set_address(object, "token", frame->token);
    if (frame->token && frame->il_offset != NO_IL_OFFSET)
        set_number(object, "il_offset", frame->il_offset);
    set_flag(object, "unverified", frame->unverified);
    set_flag(object, "uncertain", frame->uncertain);
}

void add_frames(json_t *object, const char *key, const CallStack *stack)
{
    json_t *frames = add_array(object, key);
    VECTOR_EACH (frame, &stack->frames)
        fill_frame(add_object(frames, NULL), frame);
}

void add_texts(json_t *object, const char *key, const TextList *texts)
{
    json_t *array = add_array(object, key);
    VECTOR_EACH (text, texts)
        json_array_append_new(array, text_value(*text));
}

void add_notes(json_t *object, const TextList *notes)
{
    add_texts(object, "notes", notes);
}

void write_indented(FILE *stream, json_t *value, size_t flags)
{
    json_dumpf(value, stream, JSON_INDENT(2) | JSON_ENSURE_ASCII | flags);
    json_decref(value);
}
