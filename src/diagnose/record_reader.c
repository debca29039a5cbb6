#include "diagnose/record_reader.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/stored_format.h"
#include "base/text.h"

enum { MAX_RECORD_THREADS = 1 << 20 };

/* A missing key reads as zero. The first bad one is remembered. */
typedef struct {
    ParsedRecord *parsed;
    const char *bad_key;
} Reader;

static void check(Reader *reader, const char *key, bool good)
{
    if (!good && !reader->bad_key)
        reader->bad_key = key;
}

static const char *read_raw_text(Reader *reader, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    check(reader, key, !value || json_is_string(value));
    return json_string_value(value);
}

static const char *read_text(Reader *reader, const json_t *object, const char *key, const char *fallback)
{
    char *text = copy_text(read_raw_text(reader, object, key));
    if (!text)
        return fallback;
    unescape_json_bytes(text);
    return parsed_record_keep(reader->parsed, text);
}

static uint64_t read_number(Reader *reader, const json_t *object, const char *key, uint64_t maximum)
{
    const json_t *value = json_object_get(object, key);
    uint64_t number = (uint64_t)json_integer_value(value);
    check(reader, key, !value || (json_is_integer(value) && number <= maximum));
    return number <= maximum ? number : 0;
}

static uint64_t read_hex(Reader *reader, const json_t *object, const char *key)
{
    const char *text = read_raw_text(reader, object, key);
    uint64_t number = 0;
    const char *end = text ? text_number(text_after(text, "0x") ? text + 2 : text, 16, &number) : "";
    check(reader, key, end && !*end);
    return number;
}

static unsigned read_name(Reader *reader, const json_t *object, const char *key, const char *const *names)
{
    const char *text = read_raw_text(reader, object, key);
    for (unsigned i = 0; text && names[i]; i++)
        if (text_equal(text, names[i]))
            return i;
    check(reader, key, !text);
    return 0;
}

static bool read_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static size_t read_count(Reader *reader, const json_t *object, const char *key, size_t maximum)
{
    const json_t *array = json_object_get(object, key);
    check(reader, key, json_is_array(array) && json_array_size(array) <= maximum);
    return min_u64(json_array_size(array), maximum);
}

static BlockFacts read_block(Reader *reader, const json_t *object)
{
    return (BlockFacts){.address = read_hex(reader, object, "address"),
                        .size = read_number(reader, object, "size", INT64_MAX),
                        .site = (uint32_t)read_hex(reader, object, "site"),
                        .placement = read_name(reader, object, "placement", placement_names),
                        .family = read_name(reader, object, "family", family_names),
                        .freed = read_flag(object, "freed")};
}

static Incident read_incident(Reader *reader, const json_t *root)
{
    return (Incident){.kind = read_name(reader, root, "kind", kind_names),
                      .problem = read_name(reader, root, "problem", problem_names),
                      .access = read_name(reader, root, "access", access_names),
                      .noticed = read_name(reader, root, "noticed", noticed_names),
                      .address = read_hex(reader, root, "address"),
                      .has_address = json_object_get(root, "address") != NULL,
                      .length = read_hex(reader, root, "length"),
                      .block = read_block(reader, json_object_get(root, "block")),
                      .neighbour = read_block(reader, json_object_get(root, "neighbour")),
                      .area = read_name(reader, root, "area", area_names),
                      .released_as = read_name(reader, root, "released_as", family_names),
                      .declared_size = read_hex(reader, root, "declared_size"),
                      .signal = (int)read_number(reader, root, "signal", UINT8_MAX),
                      .leak = {read_name(reader, root, "class", leak_class_names),
                               read_number(reader, root, "bytes", INT64_MAX),
                               read_number(reader, root, "blocks", INT64_MAX), read_flag(root, "uniform"),
                               read_name(reader, root, "source", source_names)}};
}

static void read_statistics(Reader *reader, const json_t *root, Statistics *statistics)
{
    statistics->ranking = read_name(reader, root, "ranking", ranking_names);
    statistics->site = (uint32_t)read_hex(reader, root, "site");
    for (Figure figure = 0; figure < FIGURE_COUNT; figure++)
        statistics->figures[figure] = read_number(reader, root, figure_names[figure], INT64_MAX);
    for (size_t i = 0; i < SIZE_BUCKETS; i++)
        statistics->sizes[i] = (uint64_t)json_integer_value(json_array_get(json_object_get(root, "sizes"), i));
}

static void read_module(Reader *reader, const json_t *object, RecordModule *module)
{
    module->path = read_text(reader, object, "path", "");
    module->bias = read_hex(reader, object, "bias");
    module->modified = read_hex(reader, object, "modified");
    module->unloaded = read_flag(object, "unloaded");
    const char *hex = read_raw_text(reader, object, "build_id");
    module->build_id_size = hex ? hex_to_bytes(hex, module->build_id, MAX_BUILD_ID) : 0;
    check(reader, "build_id", !hex || !*hex || module->build_id_size > 0);
}

static const ManagedPlace *read_managed(Reader *reader, const json_t *object)
{
    if (!object)
        return NULL;
    ManagedPlace *place = *VECTOR_ADD(&reader->parsed->places) = NEW(ManagedPlace);
    *place = (ManagedPlace){read_text(reader, object, "function", NULL),
                            {read_text(reader, object, "assembly", NULL), .has_mvid = true},
                            (uint32_t)read_hex(reader, object, "token"),
                            (uint32_t)read_hex(reader, object, "il_offset")};
    const char *mvid = read_raw_text(reader, object, "mvid");
    check(reader, "mvid", mvid && hex_to_bytes(mvid, place->module.mvid, MVID_BYTES) == MVID_BYTES);
    return place;
}

static void read_stack(Reader *reader, const json_t *object, RecordStack *stack)
{
    stack->present = true;
    stack->tid = (int)read_number(reader, object, "tid", INT32_MAX);
    stack->end = read_name(reader, object, "end", stack_end_names);
    Writer name = WRITER_OVER(stack->thread_name);
    writer_text(&name, read_text(reader, object, "thread", ""));
    stack->count = read_count(reader, object, "frames", MAX_FRAMES);
    for (size_t i = 0; i < stack->count; i++) {
        const json_t *frame = json_array_get(json_object_get(object, "frames"), i);
        int module =
            json_object_get(frame, "module") ? (int)read_number(reader, frame, "module", INT32_MAX) : NO_MODULE;
        check(reader, "module", module < (int)reader->parsed->record.module_count);
        stack->frames[i] = (RecordFrame){read_text(reader, frame, "function", NULL),
                                         read_hex(reader, frame, "pc"),
                                         module,
                                         read_flag(frame, "exact"),
                                         {(uint32_t)read_number(reader, frame, "omitted", UINT32_MAX),
                                          (uint32_t)read_number(reader, frame, "period", MAX_FRAMES)},
                                         read_managed(reader, json_object_get(frame, "managed"))};
    }
}

static CrashFacts read_crash(Reader *reader, const json_t *object)
{
    CrashFacts crash = {.code = (int)json_integer_value(json_object_get(object, "code")),
                        .sender = (int)read_number(reader, object, "sender", INT32_MAX),
                        .system_call = (int)read_number(reader, object, "system_call", INT32_MAX),
                        .handled = read_flag(object, "handled"),
                        .message = read_text(reader, object, "message", NULL),
                        .exception = read_text(reader, object, "exception", NULL),
                        .mapped = read_name(reader, object, "mapped", mapped_names),
                        .mapping = {read_hex(reader, object, "start"), read_hex(reader, object, "end")},
                        .permissions = read_text(reader, object, "permissions", NULL),
                        .path = read_text(reader, object, "path", NULL)};
    const char *code = read_raw_text(reader, object, "instruction");
    crash.has_instruction = code && hex_to_bytes(code, crash.instruction, INSTRUCTION_BYTES) == INSTRUCTION_BYTES;
    return crash;
}

static void read_thread(Reader *reader, const json_t *object, RecordThread *thread)
{
    read_stack(reader, object, &thread->stack);
    for (size_t i = 0; i < RECORDED_REGISTERS; i++)
        thread->registers[i] = read_hex(reader, json_object_get(object, "registers"), register_names[i]);
}

/* There may be thousands, so each is decoded when it is asked for. All have been found sound. */
static const RecordThread *thread_at(const Record *record, size_t index)
{
    ParsedRecord *parsed = (ParsedRecord *)record;
    read_thread(&(Reader){.parsed = parsed}, json_array_get(parsed->threads, index), &parsed->thread);
    if (parsed->managed)
        managed_code_name_stack(parsed->managed, &parsed->thread.stack);
    return &parsed->thread;
}

static void read_threads(Reader *reader, const json_t *root)
{
    ParsedRecord *parsed = reader->parsed;
    parsed->threads = json_incref(json_object_get(root, "threads"));
    parsed->record.thread = thread_at;
    parsed->record.thread_count = parsed->threads ? read_count(reader, root, "threads", MAX_RECORD_THREADS) : 0;
    parsed->record.missing_threads = read_number(reader, root, "missing_threads", INT32_MAX);
    for (size_t i = 0; i < parsed->record.thread_count && !reader->bad_key; i++)
        read_thread(reader, json_array_get(parsed->threads, i), &parsed->thread);
}

static void read_evidence(Reader *reader, const json_t *root)
{
    Record *record = &reader->parsed->record;
    const json_t *evidence = json_object_get(root, "evidence"), *mentions = json_object_get(root, "mentions");
    record->evidence_count = evidence ? read_count(reader, root, "evidence", MAX_EVIDENCE) : 0;
    record->evidence = record->evidence_count ? allocate(record->evidence_count, sizeof *record->evidence) : NULL;
    for (size_t i = 0; i < record->evidence_count; i++) {
        const json_t *item = json_array_get(evidence, i);
        record->evidence[i].text = read_text(reader, item, "text", "");
        if (json_object_get(item, "stack"))
            read_stack(reader, json_object_get(item, "stack"), &record->evidence[i].stack);
    }
    record->mention_count = mentions ? read_count(reader, root, "mentions", MAX_MENTIONS) : 0;
    for (size_t i = 0; i < record->mention_count; i++) {
        const json_t *item = json_array_get(mentions, i);
        record->mentions[i] =
            (RecordMention){read_hex(reader, item, "address"), (int)read_number(reader, item, "module", INT32_MAX)};
        check(reader, "module", record->mentions[i].module < (int)record->module_count);
    }
}

static void read_record(Reader *reader, const json_t *root)
{
    Record *record = &reader->parsed->record;
    record->type = read_name(reader, root, "type", record_type_names);
    check(reader, "kind", record->type != RECORD_FINDING || json_object_get(root, "kind"));
    record->pid = (int)read_number(reader, root, "pid", INT32_MAX);
    record->time = read_number(reader, root, "time", INT64_MAX);
    record->host = read_text(reader, root, "host", "");
    record->program = read_text(reader, root, "program", "");
    record->invoked = read_text(reader, root, "invoked", NULL);
    record->message = read_text(reader, root, "message", "");
    record->obstacle = read_name(reader, root, "obstacle", obstacle_names);
    record->identity = read_hex(reader, root, "identity");
    record->incident = read_incident(reader, root);
    read_statistics(reader, root, &record->statistics);
    record->module_count = read_count(reader, root, "modules", MAX_RECORD_MODULES);
    for (size_t i = 0; i < record->module_count; i++)
        read_module(reader, json_array_get(json_object_get(root, "modules"), i), &record->modules[i]);
    for (StackRole role = 0; role < ROLE_COUNT; role++) {
        const json_t *stack = json_object_get(json_object_get(root, "stacks"), role_names[role]);
        if (stack)
            read_stack(reader, stack, &record->stacks[role]);
    }
    record->crash = read_crash(reader, json_object_get(root, "crash"));
    read_evidence(reader, root);
    read_threads(reader, root);
}

Error *record_parse(const char *json, size_t size, ParsedRecord **parsed)
{
    *parsed = NULL;
    json_error_t problem;
    json_t *root = json_loadb(json, size, 0, &problem);
    if (!root)
        return error_create(0, "a record is damaged at byte %d: %s", problem.position, problem.text);
    json_int_t format = json_integer_value(json_object_get(root, "inquest_record"));
    if (format != RECORD_FORMAT) {
        json_decref(root);
        return stored_format_refuse("a record", (uint64_t)format, RECORD_FORMAT);
    }
    Reader reader = {.parsed = NEW(ParsedRecord)};
    read_record(&reader, root);
    json_decref(root);
    if (reader.bad_key) {
        parsed_record_destroy(reader.parsed);
        return error_create(0, "a record is damaged: its \"%s\" is missing or wrong", reader.bad_key);
    }
    *parsed = reader.parsed;
    return NULL;
}

void parsed_record_destroy(ParsedRecord *parsed)
{
    text_list_deinit(&parsed->strings);
    VECTOR_EACH (place, &parsed->places)
        free(*place);
    free(parsed->places.items);
    free(parsed->record.evidence);
    json_decref(parsed->threads);
    free(parsed);
}

const char *parsed_record_keep(ParsedRecord *parsed, char *text)
{
    return *VECTOR_ADD(&parsed->strings) = text;
}

void parsed_record_name_managed(ParsedRecord *parsed, ManagedCode *code)
{
    Record *record = &parsed->record;
    managed_code_age(code);
    for (StackRole role = 0; role < ROLE_COUNT; role++)
        managed_code_name_stack(code, &record->stacks[role]);
    for (size_t i = 0; i < record->evidence_count; i++)
        managed_code_name_stack(code, &record->evidence[i].stack);
    parsed->managed = code;
}
