#include "footprint/footprint.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/lines.h"
#include "base/stored_format.h"
#include "base/text.h"

#define MAX_AMOUNT ((int64_t)1 << 57)

enum { SAVED_FORMAT = 1, MAX_SAVED_BYTES = 256 * MIB };

typedef struct {
    const char *bad_key; /* the first whose value is missing or impossible */
    int64_t sum;         /* of the groups' numbers, which must not overflow when they are added up */
} Reader;

static void reject(Reader *reader, const char *key)
{
    reader->bad_key = reader->bad_key ? reader->bad_key : key;
}

static int64_t number_in(Reader *reader, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    double number = json_number_value(value); /* some tools write 5 as 5.0 */
    if (json_is_number(value) && number >= 0 && number < (double)MAX_AMOUNT && number == (double)(int64_t)number)
        return json_is_integer(value) ? json_integer_value(value) : (int64_t)number;
    reject(reader, key);
    return 0;
}

static int64_t optional_number_in(Reader *reader, const json_t *object, const char *key)
{
    return json_object_get(object, key) ? number_in(reader, object, key) : 0;
}

static char *text_in(Reader *reader, const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    if (!text)
        reject(reader, key);
    return copy_text(text ? text : "");
}

static MemoryAmount amount_in(Reader *reader, const json_t *object, bool has_residence)
{
    return (MemoryAmount){has_residence ? number_in(reader, object, "resident") : 0,
                          has_residence ? number_in(reader, object, "swapped") : 0,
                          number_in(reader, object, "address_space")};
}

static void read_kinds(Reader *reader, const json_t *memory, Footprint *footprint)
{
    const json_t *total = json_object_get(memory, "total"), *kinds = json_object_get(memory, "kinds");
    footprint->has_residence = json_object_get(total, "resident") != NULL;
    footprint->total = amount_in(reader, total, footprint->has_residence);
    MemoryAmount rest = footprint->total;
    for (size_t i = 0; i < json_array_size(kinds); i++) {
        const char *key = json_string_value(json_object_get(json_array_get(kinds, i), "kind"));
        for (MemoryKind kind = 0; key && kind < MEMORY_KIND_COUNT; kind++)
            if (text_equal(key, memory_kind_names[kind].key))
                footprint->kinds[kind] = amount_in(reader, json_array_get(kinds, i), footprint->has_residence);
    }
    for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++)
        memory_amount_add(&rest, footprint->kinds[kind], -1);
    if (rest.resident || rest.swapped || rest.address_space)
        reject(reader, "kinds");
}

static void read_heap(Reader *reader, const json_t *object, FootprintHeap *heap)
{
    const json_t *groups = json_object_get(object, "groups");
    heap->name = text_in(reader, object, "name");
    for (size_t i = 0; i < json_array_size(groups) && reader->sum < MAX_AMOUNT; i++) {
        const json_t *item = json_array_get(groups, i);
        FootprintGroup group = {text_in(reader, item, "name"), number_in(reader, item, "blocks"),
                                number_in(reader, item, "bytes")};
        *VECTOR_ADD(&heap->groups) = group;
        reader->sum += group.blocks + group.bytes;
    }
    if (!json_is_array(groups) || reader->sum >= MAX_AMOUNT)
        reject(reader, "groups");
}

static Error *read_document(const char *path, const json_t *document, Footprint *footprint)
{
    const json_t *format = json_object_get(document, "format"), *memory = json_object_get(document, "memory");
    if (!json_is_number(format) || !json_is_object(memory))
        return error_create(0, "%s was not saved by 'inquest memory -o'", path);
    if (json_integer_value(format) != SAVED_FORMAT)
        return stored_format_refuse(path, (uint64_t)json_integer_value(format), SAVED_FORMAT);
    Reader reader = {0};
    footprint->pid = (int)min_u64((uint64_t)optional_number_in(&reader, document, "pid"), INT32_MAX);
    footprint->time = (uint64_t)optional_number_in(&reader, document, "time");
    footprint->program = copy_text(json_string_value(json_object_get(document, "program")));
    read_kinds(&reader, memory, footprint);
    const json_t *heaps = json_object_get(memory, "heaps");
    for (size_t i = 0; i < json_array_size(heaps); i++)
        read_heap(&reader, json_array_get(heaps, i), VECTOR_ADD(&footprint->heaps));
    return reader.bad_key
               ? error_create(0, "%s is damaged: its \"%s\" is missing or wrong; save it again", path, reader.bad_key)
               : NULL;
}

typedef struct {
    LineReader *lines;
    const char *rest; /* of the latest line */
    size_t left;
    bool owes_ending;
} Feed;

/* The line reader knows the encodings and line endings. */
static size_t feed_parser(void *buffer, size_t capacity, void *context)
{
    Feed *feed = context;
    for (Line line; feed->left == 0;) {
        if (feed->owes_ending)
            *feed = (Feed){feed->lines, "\n", 1, false};
        else if (line_reader_consumed(feed->lines) < MAX_SAVED_BYTES && line_reader_next(feed->lines, &line))
            *feed = (Feed){feed->lines, line.text, line.length, *line.ending != '\0'};
        else
            return 0;
    }
    size_t size = min_u64(capacity, feed->left);
    memcpy(buffer, feed->rest, size);
    feed->rest += size;
    feed->left -= size;
    return size;
}

Error *footprint_read(const char *path, Footprint *footprint)
{
    *footprint = (Footprint){0};
    CLEANUP(line_reader_close) LineReader *lines;
    Error *error = line_reader_open(path, &lines);
    if (error)
        return error;
    json_error_t failure;
    json_t *document = json_load_callback(feed_parser, &(Feed){.lines = lines}, JSON_REJECT_DUPLICATES, &failure);
    if (!(error = line_reader_error(lines)))
        error = document ? read_document(path, document, footprint)
                : line_reader_consumed(lines) == 0
                    ? error_create(0, "%s is empty", path)
                    : error_create(0, "%s:%d: this is cut short, damaged, or was not saved by 'inquest memory -o' (%s)",
                                   path, failure.line, failure.text);
    json_decref(document);
    return error;
}
