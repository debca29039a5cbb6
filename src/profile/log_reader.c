#include "profile/log.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/stored_format.h"
#include "base/text.h"

typedef struct {
    Symbolizer *symbolizer;
    Recorder *recorder;
    Profile *facts;
    VECTOR(RecordModule) modules; /* each owns its path */
    StackStore store;
    VECTOR(size_t) stacks; /* the place in the store of each */
    Index named;           /* from that to the place in the profile */
    bool has_head;
    bool has_probe;
    const char *fault; /* the key that is wrong */
} Reader;

static void reader_deinit(Reader *reader)
{
    VECTOR_EACH (module, &reader->modules)
        free((char *)module->path);
    free(reader->modules.items);
    free(reader->stacks.items);
    stack_store_deinit(&reader->store);
    index_deinit(&reader->named);
}

static bool check(Reader *reader, const char *key, bool is_right)
{
    reader->fault = reader->fault || is_right ? reader->fault : key;
    return is_right;
}

static uint64_t read_number(Reader *reader, const json_t *line, const char *key, uint64_t limit)
{
    const json_t *value = json_object_get(line, key);
    return check(reader, key, json_is_integer(value) && (uint64_t)json_integer_value(value) < limit)
               ? (uint64_t)json_integer_value(value)
               : 0;
}

/* 0 if there is none. */
static Address read_address(Reader *reader, const json_t *value, const char *key)
{
    const char *text = json_string_value(value), *digits = text ? text_after_any_case(text, "0x") : NULL;
    uint64_t number = 0;
    const char *end = digits ? text_number(digits, 16, &number) : NULL;
    check(reader, key, !value || (end && !*end));
    return number;
}

static char *read_text(const json_t *line, const char *key)
{
    char *text = copy_text(json_string_value(json_object_get(line, key)));
    if (text)
        unescape_json_bytes(text);
    return text;
}

static unsigned read_choice(Reader *reader, const json_t *line, const char *key, const char *const *names)
{
    const char *text = json_string_value(json_object_get(line, key));
    for (unsigned i = 0; text && names[i]; i++)
        if (text_equal(text, names[i]))
            return i;
    return check(reader, key, false);
}

static void read_head(Reader *reader, const json_t *line)
{
    Profile *facts = reader->facts;
    facts->pid = (int)read_number(reader, line, "pid", INT32_MAX);
    facts->start = read_number(reader, line, "start", INT64_MAX);
    facts->interval = read_number(reader, line, "interval", INT64_MAX);
    facts->scheduled = json_is_true(json_object_get(line, "scheduled"));
    facts->limited = json_is_true(json_object_get(line, "limited"));
    facts->program = read_text(line, "program");
    reader->has_head = true;
}

static void read_module(Reader *reader, const json_t *line)
{
    check(reader, "module", read_number(reader, line, "module", INT32_MAX) == reader->modules.count);
    RecordModule module = {.path = read_text(line, "path"),
                           .bias = read_address(reader, json_object_get(line, "bias"), "bias"),
                           .modified = read_address(reader, json_object_get(line, "modified"), "modified")};
    const char *id = json_string_value(json_object_get(line, "build_id"));
    module.build_id_size = id ? hex_to_bytes(id, module.build_id, MAX_BUILD_ID) : 0;
    check(reader, "build_id", id && (!*id || module.build_id_size > 0));
    check(reader, "path", module.path);
    *VECTOR_ADD(&reader->modules) = module;
}

static const ManagedPlace *read_managed(Reader *reader, const json_t *object)
{
    if (!object)
        return NULL;
    AUTO_FREE char *function = read_text(object, "function"), *assembly = read_text(object, "assembly");
    ManagedPlace place = {function,
                          {assembly, .has_mvid = true},
                          (uint32_t)read_address(reader, json_object_get(object, "token"), "token"),
                          (uint32_t)read_address(reader, json_object_get(object, "il_offset"), "il_offset")};
    const char *mvid = json_string_value(json_object_get(object, "mvid"));
    check(reader, "mvid", mvid && hex_to_bytes(mvid, place.module.mvid, MVID_BYTES) == MVID_BYTES);
    return symbolizer_keep_place(reader->symbolizer, &place);
}

static void read_stack(Reader *reader, const json_t *line)
{
    const json_t *frames = json_object_get(line, "frames");
    Unwound stack = {.end = read_choice(reader, line, "end", stack_end_names), .lacks_file = NO_MODULE};
    check(reader, "stack", read_number(reader, line, "stack", INT32_MAX) == reader->stacks.count);
    check(reader, "frames", json_is_array(frames) && json_array_size(frames) <= MAX_UNWOUND_FRAMES);
    for (size_t i = 0; i < json_array_size(frames) && !reader->fault; i++) {
        const json_t *frame = json_array_get(frames, i);
        json_int_t module = json_integer_value(json_array_get(frame, 0));
        check(reader, "frames",
              json_array_size(frame) >= 3 && module >= NO_MODULE && module < (json_int_t)reader->modules.count);
        *VECTOR_ADD(&stack.frames) = (RecordFrame){.pc = read_address(reader, json_array_get(frame, 1), "frames"),
                                                   .module = (int)module,
                                                   .exact = json_is_true(json_array_get(frame, 2)),
                                                   .managed = read_managed(reader, json_array_get(frame, 3))};
    }
    if (!reader->fault)
        *VECTOR_ADD(&reader->stacks) = stack_store_add_from(&reader->store, reader->modules.items, &stack);
    free(stack.frames.items);
}

static void read_probe(Reader *reader, const json_t *line)
{
    recorder_probe(reader->recorder, (Moment){reader->facts->start + read_number(reader, line, "time", INT64_MAX),
                                              read_number(reader, line, "on_processor", INT64_MAX),
                                              read_number(reader, line, "in_run_queue", INT64_MAX),
                                              read_number(reader, line, "throttled", INT64_MAX)});
    reader->has_probe = true;
}

static size_t named_stack(Reader *reader, size_t raw)
{
    size_t place = index_find(&reader->named, raw);
    if (place != NOT_INDEXED)
        return place;
    CallStack stack = stack_store_name(&reader->store, raw, reader->symbolizer, 0, &reader->recorder->profile->notes);
    return index_intern(&reader->named, raw, recorder_stack(reader->recorder, stack));
}

static void read_thread(Reader *reader, const json_t *line)
{
    AUTO_FREE char *name = read_text(line, "name");
    int tid = (int)read_number(reader, line, "tid", INT32_MAX);
    size_t stack = read_number(reader, line, "stack", reader->stacks.count);
    Address held = read_address(reader, json_object_get(line, "holds"), "holds");
    CLEANUP(situation_deinit)
    Situation situation = {.kind = held ? WAIT_NONE : read_choice(reader, line, "wait", wait_kind_names),
                           .call = read_text(line, "call"),
                           .is_timed = json_is_true(json_object_get(line, "timed")),
                           .address = read_address(reader, json_object_get(line, "address"), "address"),
                           .object = read_text(line, "object")};
    if (!check(reader, "probe", reader->has_probe) || reader->fault)
        return;
    uint32_t thread = recorder_thread(reader->recorder, tid, name);
    situation.stack = named_stack(reader, reader->stacks.items[stack]);
    if (held)
        recorder_holding(reader->recorder, thread, situation.stack, held);
    else
        recorder_sample(reader->recorder, thread, recorder_situation(reader->recorder, &situation),
                        json_is_true(json_object_get(line, "moved")));
}

/* A line of a kind that a later version adds is passed over. */
static Error *read_line(Reader *reader, const json_t *line, const char *name, size_t number)
{
    json_int_t format = json_integer_value(json_object_get(line, LOG_MARK));
    if (format > LOG_FORMAT)
        return stored_format_refuse(name, (uint64_t)format, LOG_FORMAT);
    if (format && reader->has_head)
        return error_create(0, "%s:%zu: another log begins here; give each as a file of its own", name, number);
    if (!reader->has_head && check(reader, LOG_MARK, format > 0))
        read_head(reader, line);
    else if (json_object_get(line, "module"))
        read_module(reader, line);
    else if (json_object_get(line, "frames"))
        read_stack(reader, line);
    else if (json_object_get(line, "probe"))
        read_probe(reader, line);
    else if (json_object_get(line, "tid"))
        read_thread(reader, line);
    return reader->fault ? error_create(0, "%s:%zu: its \"%s\" is missing or wrong", name, number, reader->fault)
                         : NULL;
}

Error *log_read(LineReader *lines, Symbolizer *symbolizer, Recorder *recorder, Profile *facts)
{
    CLEANUP(reader_deinit) Reader reader = {.symbolizer = symbolizer, .recorder = recorder, .facts = facts};
    const char *name = line_reader_name(lines);
    Error *error = NULL;
    for (Line line; !error && line_reader_next(lines, &line);) {
        const char *text = trim(line.text);
        json_t *parsed = *text ? json_loads(text, 0, NULL) : NULL;
        if (json_is_object(parsed))
            error = read_line(&reader, parsed, name, line.number);
        else if (*text && !*line.ending && line.length < MAX_LINE_BYTES / 2 && reader.has_probe)
            *VECTOR_ADD(&recorder->profile->notes) =
                format_text("%s is cut off, so its last probe may lack threads", name);
        else if (*text)
            error = error_create(0, "%s:%zu: this line is no JSON object", name, line.number);
        json_decref(parsed);
    }
    if (!error && !(error = line_reader_error(lines)) && !reader.has_probe)
        error = error_create(0, "%s holds no probes", name);
    return error;
}
