#include "heap/snapshot_reader.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/stored_format.h"
#include "base/text.h"
#include "census/snapshot_writer.h"
#include "heap/track_reader.h"

#define MAX_AMOUNT ((uint64_t)1 << 56)

enum { MAX_KEPT_FRAMES = 64 * MIB, MAX_STRINGS = 1 << 18 };

typedef struct {
    Snapshot *snapshot;
    bool lost;
    char *rest; /* of the line */
    bool bad;
    bool ended;
    uint64_t blocks; /* in the groups so far */
    Index modules;   /* from their numbers in the file */
    Index strings;
} Reader;

static char *next_field(Reader *reader)
{
    char *field = reader->rest;
    while (*field == ' ' || *field == '\t')
        field++;
    char *end = field;
    while (*end && *end != ' ' && *end != '\t')
        end++;
    reader->rest = *end ? end + 1 : end;
    *end = '\0';
    return field;
}

static uint64_t number_in(Reader *reader, const char *text, unsigned base, uint64_t maximum)
{
    uint64_t number;
    const char *end = text_number(text, base, &number);
    reader->bad |= !end || *end || number > maximum;
    return reader->bad ? 0 : number;
}

static uint64_t read_number(Reader *reader, unsigned base, uint64_t maximum)
{
    return number_in(reader, next_field(reader), base, maximum);
}

static unsigned name_in(Reader *reader, const char *text, const char *const *names)
{
    for (unsigned i = 0; names[i]; i++)
        if (strcasecmp(text, names[i]) == 0)
            return i;
    reader->bad = true;
    return 0;
}

static const char *text_in(Reader *reader, char *field)
{
    size_t length = 0;
    for (const char *at = field; *at; at++) {
        uint8_t byte = (uint8_t)*at;
        if (*at == '%' && hex_to_bytes((char[4]){at[1], (char)(at[1] ? at[2] : 0)}, &byte, 1) == 1)
            at += 2;
        field[length++] = (char)byte;
    }
    field[length] = '\0';
    TextList *strings = &reader->snapshot->strings;
    size_t place = index_intern(&reader->strings, hash_bytes(0, field, length), strings->count);
    if (place == strings->count)
        *VECTOR_ADD(strings) = copy_text(field);
    reader->bad |= strings->count > MAX_STRINGS || length > PATH_MAX;
    return strings->items[place];
}

static void read_module(Reader *reader)
{
    uint64_t number = read_number(reader, 10, UINT16_MAX);
    RecordModule module = {.bias = read_number(reader, 16, UINT64_MAX)};
    module.range.start = read_number(reader, 16, UINT64_MAX);
    module.range.end = read_number(reader, 16, UINT64_MAX);
    const char *id = next_field(reader);
    module.build_id_size = hex_to_bytes(id, module.build_id, MAX_BUILD_ID);
    reader->bad |= module.build_id_size == 0 && !text_equal(id, "-");
    module.modified = read_number(reader, 16, UINT64_MAX);
    module.unloaded = name_in(reader, next_field(reader), (const char *[]){"loaded", "unloaded", NULL});
    module.path = text_in(reader, next_field(reader));
    size_t count = reader->snapshot->modules.count;
    reader->bad |= number == MODULE_NONE || index_intern(&reader->modules, number, count) != count;
    *VECTOR_ADD(&reader->snapshot->modules) = module;
}

/* A name, or MODULE+OFFSET; "@" in place of "+" marks an exact pc. */
static RecordFrame frame_in(Reader *reader, char *field)
{
    uint64_t number;
    const char *sign = text_number(field, 10, &number);
    if (!sign)
        return (RecordFrame){.function = text_in(reader, field), .module = NO_MODULE};
    size_t module = index_find(&reader->modules, number);
    reader->bad |= (*sign != '+' && *sign != '@') || (module == NOT_INDEXED && number != MODULE_NONE);
    if (reader->bad)
        return (RecordFrame){.module = NO_MODULE};
    RecordFrame frame = {.pc = number_in(reader, sign + 1, 16, UINT64_MAX), .module = NO_MODULE, .exact = *sign == '@'};
    if (module != NOT_INDEXED) {
        frame.module = (int)module;
        frame.pc += reader->snapshot->modules.items[module].bias;
    }
    return frame;
}

static void read_amount(Reader *reader, LeakFacts *facts)
{
    facts->bytes = read_number(reader, 10, MAX_AMOUNT);
    facts->blocks = read_number(reader, 10, MAX_AMOUNT);
}

static void read_group(Reader *reader)
{
    Snapshot *snapshot = reader->snapshot;
    LeakFacts facts = {.source = name_in(reader, next_field(reader), source_names)};
    facts.leak_class = name_in(reader, next_field(reader), leak_class_names);
    read_amount(reader, &facts);
    facts.uniform = name_in(reader, next_field(reader), (const char *[]){"mixed", "equal", NULL});
    size_t first = snapshot->frames.count;
    char *field;
    while (*(field = next_field(reader)) && *field != ';' && !reader->bad &&
           snapshot->frames.count - first < MAX_FRAMES) {
        RecordFrame frame = frame_in(reader, field);
        *VECTOR_ADD(&snapshot->frames) = frame;
    }
    StackEnd end = name_in(reader, *field == ';' ? field + 1 : "", stack_end_names);
    reader->bad |= facts.blocks == 0;
    reader->blocks += facts.blocks;
    facts.leak_class = reader->lost ? facts.leak_class : LEAK_UNJUDGED;
    if (reader->bad || (reader->lost && !leak_is_lost(&facts)))
        snapshot->frames.count = first;
    else
        snapshot_add_group(snapshot, &facts, first, end);
}

/* Later formats of the same number may add lines and fields, so unknown ones are passed over. */
static void read_line(Reader *reader)
{
    Snapshot *snapshot = reader->snapshot;
    const char *key = next_field(reader);
    if (strcasecmp(key, "group") == 0) {
        read_group(reader);
    } else if (strcasecmp(key, "module") == 0) {
        read_module(reader);
    } else if (strcasecmp(key, "total") == 0) {
        Source source = name_in(reader, next_field(reader), source_names);
        read_amount(reader, &snapshot->totals[source]);
        snapshot->has_totals = source == SOURCE_COUNT - 1 && !reader->bad;
    } else if (strcasecmp(key, "pid") == 0) {
        snapshot->pid = (int)read_number(reader, 10, INT32_MAX);
    } else if (strcasecmp(key, "time") == 0) {
        snapshot->time = read_number(reader, 10, INT64_MAX);
    } else if (strcasecmp(key, "host") == 0) {
        snapshot->host = text_in(reader, next_field(reader));
    } else if (strcasecmp(key, "program") == 0) {
        snapshot->program = text_in(reader, next_field(reader));
    }
    snapshot->judged |= strcasecmp(key, "judged") == 0;
    snapshot->own_malloc |= strcasecmp(key, "own-malloc") == 0;
    snapshot->sampled |= strcasecmp(key, "sampled") == 0;
    reader->ended = strcasecmp(key, "end") == 0;
}

static Error *read_body(Reader *reader, LineReader *lines)
{
    Snapshot *snapshot = reader->snapshot;
    Line line;
    while (!reader->ended && !reader->bad && line_reader_next(lines, &line)) {
        reader->rest = trim(line.text);
        if (*line.ending || strcasecmp(reader->rest, "end") == 0) /* or else a number in it may have lost digits */
            read_line(reader);
        if (snapshot->frames.count > MAX_KEPT_FRAMES)
            return error_create(0, "%s has more than 64 million frames, the most that a snapshot may have",
                                snapshot->name);
    }
    snapshot->cut_short = !reader->ended;
    if (reader->bad)
        *VECTOR_ADD(&snapshot->notes) =
            format_text("%s:%zu is damaged, so only the stacks before it are shown", snapshot->name, line.number);
    else if (snapshot->cut_short)
        *VECTOR_ADD(&snapshot->notes) =
            format_text("%s is cut short, so its smaller stacks are missing", snapshot->name);
    else if ((snapshot->cut_short = reader->blocks < snapshot->totals[SOURCE_HEAP].blocks +
                                                         snapshot->totals[SOURCE_MAPPED].blocks +
                                                         snapshot->totals[SOURCE_POOL].blocks))
        *VECTOR_ADD(&snapshot->notes) =
            format_text("the stacks of %s do not add up to its totals, so some are missing", snapshot->name);
    return line_reader_error(lines);
}

static Error *read_snapshot(LineReader *lines, const char *version, bool lost, Snapshot *snapshot)
{
    uint64_t format = strtoull(version, NULL, 10);
    if (format != SNAPSHOT_FORMAT)
        return stored_format_refuse(snapshot->name, format, SNAPSHOT_FORMAT);
    Reader reader = {.snapshot = snapshot, .lost = lost};
    Error *error = read_body(&reader, lines);
    index_deinit(&reader.modules);
    index_deinit(&reader.strings);
    return error;
}

/* A track's module list is a snapshot without stacks, in NAME.modules beside NAME.txt. */
static Error *read_module_list(Snapshot *snapshot)
{
    const char *dot = strrchr(path_basename(snapshot->name), '.');
    AUTO_FREE char *path = format_text(
        "%.*s.modules", (int)(dot ? (size_t)(dot - snapshot->name) : strlen(snapshot->name)), snapshot->name);
    CLEANUP(line_reader_close) LineReader *lines;
    error_destroy(line_reader_open(path, &lines));
    Line line;
    const char *version =
        lines && line_reader_next(lines, &line) ? text_after_any_case(trim(line.text), SNAPSHOT_MAGIC) : NULL;
    char *track_name = snapshot->name;
    snapshot->name = path;
    Error *error = version ? read_snapshot(lines, version, false, snapshot) : NULL;
    snapshot->name = track_name;
    snapshot->cut_short = false;
    return error;
}

static void complete_totals(Snapshot *snapshot, bool lost)
{
    bool stated = snapshot->has_totals && !lost;
    for (Source source = 0; source < SOURCE_COUNT; source++)
        snapshot->totals[source] = (LeakFacts){.source = source,
                                               .bytes = stated ? snapshot->totals[source].bytes : 0,
                                               .blocks = stated ? snapshot->totals[source].blocks : 0};
    for (size_t i = 0; !stated && i < snapshot->groups.count; i++)
        leak_facts_add(&snapshot->totals[snapshot->groups.items[i].facts.source], &snapshot->groups.items[i].facts);
    snapshot->has_totals = stated || !snapshot->cut_short;
}

Error *snapshot_read(LineReader *lines, const SnapshotFilter *filter, Snapshot *snapshot)
{
    *snapshot = (Snapshot){.name = copy_text(line_reader_name(lines))};
    Line line;
    bool found;
    while ((found = line_reader_next(lines, &line)) && (!*(line.text = trim(line.text)) || *line.text == '#') &&
           line_reader_consumed(lines) < MAX_LINE_BYTES)
        continue;
    Error *error = line_reader_error(lines);
    if (error)
        return error;
    const char *version = found ? text_after_any_case(line.text, SNAPSHOT_MAGIC) : NULL;
    if (version && *line.ending)
        error = read_snapshot(lines, version, filter->lost, snapshot);
    else if (found ? track_recognizes(line.text) : text_after(path_basename(snapshot->name), "grtrack") != NULL)
        error = (error = read_module_list(snapshot))
                    ? error
                    : track_read(lines, found ? &line : NULL, filter->binary, snapshot);
    else
        error = error_create(0, "%s %s", snapshot->name,
                             !found    ? "is empty"
                             : version ? "is cut short within its first line"
                                       : "is neither a snapshot nor a GuardRails track");
    if (!error && version && snapshot->pid && !snapshot->has_totals && !snapshot->cut_short)
        return error_create(0, "%s is only the module list of a track; give the .txt file beside it", snapshot->name);
    if (!error && filter->lost && !snapshot->judged)
        return error_create(0,
                            "%s does not tell which blocks are lost; take it with 'inquest leaks PID --lost -o FILE'",
                            snapshot->name);
    complete_totals(snapshot, filter->lost);
    return error;
}
