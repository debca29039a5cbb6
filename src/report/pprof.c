#include "report/pprof.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "report/profile_names.h"
#include "report/protobuf.h"
#include "report/strings.h"

/* The fields of profile.proto. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
};
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINES = 10
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };

enum { GZIP_WINDOW_BITS = MAX_WBITS + 16, GZIP_MEMORY_LEVEL = 8 };

/* A profile has no list of modules, so each is taken to reach from its load address to its last frame. */
typedef struct {
    size_t file;
    Range range;
} Extent;

/* All that threads of one name spent in one situation. */
typedef struct {
    size_t thread_name;
    const Situation *situation;
    uint64_t samples;
} Total;

typedef struct {
    const Profile *profile;
    Message message;
    StringTable strings;
    Index functions;
    Index locations;
    Index modules;
    VECTOR(Extent) extents;
    Message *stacks; /* the packed locations of each of the profile's; empty until it is needed */
} Output;

static size_t string_of(Output *output, const char *text)
{
    return string_table_add(&output->strings, text);
}

/* IDs count from 1. Returns whether this one is new. */
static bool assign_id(Index *ids, uint64_t key, uint64_t *id)
{
    size_t next = ids->count + 1;
    return (*id = index_intern(ids, key, next)) == next;
}

static uint64_t function_id(Output *output, const Frame *frame)
{
    AUTO_FREE char *label = frame_label(frame);
    uint64_t id, name = string_of(output, label), file = string_of(output, frame->file);
    /* pprof cuts whatever is in brackets out of a name that equals its system name. */
    uint64_t symbol = frame->symbol || strpbrk(label, "<(") ? string_of(output, frame->symbol) : name;
    if (assign_id(&output->functions, hash_word(hash_word(hash_word(0, name), symbol), file), &id)) {
        Message function = {0};
        message_add_number(&function, FUNCTION_ID, id);
        message_add_number(&function, FUNCTION_NAME, name);
        message_add_number(&function, FUNCTION_SYSTEM_NAME, symbol);
        message_add_number(&function, FUNCTION_FILE, file);
        message_add_message(&output->message, PROFILE_FUNCTION, function);
    }
    return id;
}

static uint64_t mapping_id(Output *output, const Frame *frame)
{
    if (!frame->module)
        return 0;
    uint64_t id, file = string_of(output, frame->module);
    if (assign_id(&output->modules, file, &id))
        VECTOR_ADD(&output->extents)->file = file;
    Range *range = &output->extents.items[id - 1].range;
    *range = range_union(*range, (Range){frame->address - min_u64(frame->offset, frame->address), frame->address + 1});
    return id;
}

/* Of a function's frame, and those before it that are inlined into it. */
static uint64_t location_id(Output *output, const Frame *frames, size_t count)
{
    Message location = {0};
    message_add_number(&location, LOCATION_MAPPING, mapping_id(output, &frames[count - 1]));
    message_add_number(&location, LOCATION_ADDRESS, frames[count - 1].address);
    for (size_t i = 0; i < count; i++) {
        Message line = {0};
        message_add_number(&line, LINE_FUNCTION, function_id(output, &frames[i]));
        message_add_number(&line, LINE_NUMBER, frames[i].line);
        message_add_message(&location, LOCATION_LINE, line);
    }
    uint64_t id;
    if (assign_id(&output->locations, hash_bytes(0, location.items, location.count), &id)) {
        message_add_number(&location, LOCATION_ID, id);
        message_add_message(&output->message, PROFILE_LOCATION, location);
    } else {
        free(location.items);
    }
    return id;
}

/* A filter may have taken out the function that a frame was inlined into. */
static bool shares_location(const Frame *frame, const Frame *next)
{
    return frame->inlined && frame->address == next->address;
}

static Message locations_of(Output *output, const CallStack *stack)
{
    Message list = {0};
    const Frame *frames = stack->frames.items;
    for (size_t first = 0, end = 1; end <= stack->frames.count; end++) {
        if (end == stack->frames.count || !shares_location(&frames[end - 1], &frames[end])) {
            message_pack(&list, location_id(output, frames + first, end - first));
            first = end;
        }
    }
    if (stack_is_rootless(stack))
        message_pack(&list, location_id(output, &(Frame){.function = UNKNOWN_ROOT}, 1));
    return list;
}

static void add_label(Output *output, Message *sample, const char *key, size_t text)
{
    if (text == 0)
        return;
    Message label = {0};
    message_add_number(&label, LABEL_KEY, string_of(output, key));
    message_add_number(&label, LABEL_TEXT, text);
    message_add_message(sample, SAMPLE_LABEL, label);
}

static void add_sample(Output *output, const Total *total)
{
    const Situation *situation = total->situation;
    Message sample = {0}, values = {0}, *stack = &output->stacks[situation->stack];
    if (stack->count == 0)
        *stack = locations_of(output, &output->profile->stacks.items[situation->stack]);
    message_add_bytes(&sample, SAMPLE_LOCATIONS, stack->items, stack->count);
    message_pack(&values, total->samples);
    if (output->profile->interval)
        message_pack(&values, min_u64(saturating_product(total->samples, output->profile->interval), INT64_MAX));
    message_add_message(&sample, SAMPLE_VALUES, values);
    AUTO_FREE char *wait = situation_label(situation);
    add_label(output, &sample, "thread", total->thread_name);
    add_label(output, &sample, "activity", string_of(output, activity_names[situation->activity]));
    add_label(output, &sample, "wait", string_of(output, wait));
    message_add_message(&output->message, PROFILE_SAMPLE, sample);
}

static void add_samples(Output *output)
{
    const Profile *profile = output->profile;
    AUTO_FREE size_t *names = allocate(profile->threads.count + 1, sizeof *names);
    for (size_t i = 0; i < profile->threads.count; i++)
        names[i] = string_of(output, profile->threads.items[i].name);
    VECTOR(Total) totals = {0};
    CLEANUP(index_deinit) Index places = {0};
    VECTOR_EACH (spell, &profile->spells) {
        size_t name = names[spell->thread], place = index_intern(&places, name << 32 | spell->situation, totals.count);
        if (place >= totals.count)
            *VECTOR_ADD(&totals) = (Total){name, &profile->situations.items[spell->situation], spell->count};
        else
            totals.items[place].samples += spell->count;
    }
    VECTOR_EACH (total, &totals)
        add_sample(output, total);
    free(totals.items);
}

/* pprof takes the first mapping for the program's, so that is there even if no frame is known to be in it. */
static void reserve_main_mapping(Output *output)
{
    const char *program = output->profile->program;
    VECTOR_EACH (stack, &output->profile->stacks) {
        VECTOR_EACH (frame, &stack->frames) {
            if (program && frame->module && text_equal(path_basename(frame->module), path_basename(program))) {
                mapping_id(output, frame);
                return;
            }
        }
    }
    mapping_id(output, &(Frame){.module = program ? output->profile->program : ""});
}

/* Each says that it has all its names, or pprof would look for the binary and might find another build. */
static void add_mappings(Output *output)
{
    for (size_t i = 0; i < output->extents.count; i++) {
        const Extent *extent = &output->extents.items[i];
        Message mapping = {0};
        message_add_number(&mapping, MAPPING_ID, i + 1);
        message_add_number(&mapping, MAPPING_START, extent->range.start);
        message_add_number(&mapping, MAPPING_LIMIT, extent->range.end);
        message_add_number(&mapping, MAPPING_FILE, extent->file);
        for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
            message_add_number(&mapping, field, true);
        message_add_message(&output->message, PROFILE_MAPPING, mapping);
    }
}

static void add_value_type(Output *output, unsigned field, const char *type, const char *unit)
{
    Message value = {0};
    message_add_number(&value, VALUE_TYPE, string_of(output, type));
    message_add_number(&value, VALUE_UNIT, string_of(output, unit));
    message_add_message(&output->message, field, value);
}

static void add_heading(Output *output)
{
    const Profile *profile = output->profile;
    add_value_type(output, PROFILE_SAMPLE_TYPE, "samples", "count");
    if (profile->interval) {
        add_value_type(output, PROFILE_SAMPLE_TYPE, "wall", "nanoseconds");
        add_value_type(output, PROFILE_PERIOD_TYPE, "wall", "nanoseconds");
    } else {
        add_value_type(output, PROFILE_PERIOD_TYPE, "samples", "count");
    }
    message_add_number(&output->message, PROFILE_PERIOD, max_u64(profile->interval, 1));
    if (profile->timed && profile->probes.count > 0) {
        uint64_t first = profile->probes.items[0].time, last = profile->probes.items[profile->probes.count - 1].time;
        message_add_number(&output->message, PROFILE_TIME, profile->start ? profile->start + first : 0);
        message_add_number(&output->message, PROFILE_DURATION, last - first + profile->interval);
    }
    VECTOR_EACH (note, &profile->notes)
        message_add_number(&output->message, PROFILE_COMMENT, string_of(output, *note));
}

static void write_gzipped(FILE *stream, const Message *message)
{
    z_stream zip = {.next_in = message->items};
    if (deflateInit2(&zip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL, 0) != Z_OK)
        abort(); /* out of memory */
    uint8_t chunk[32 * KIB];
    for (int status = Z_OK; status == Z_OK;) {
        size_t left = message->count - zip.total_in;
        zip.avail_in = (uInt)min_u64(left, GIB);
        zip.next_out = chunk;
        zip.avail_out = sizeof chunk;
        status = deflate(&zip, left <= GIB ? Z_FINISH : Z_NO_FLUSH);
        fwrite(chunk, 1, sizeof chunk - zip.avail_out, stream);
    }
    deflateEnd(&zip);
}

static void output_deinit(Output *output)
{
    for (size_t i = 0; i < output->profile->stacks.count; i++)
        free(output->stacks[i].items);
    free(output->stacks);
    free(output->message.items);
    free(output->extents.items);
    string_table_deinit(&output->strings);
    index_deinit(&output->functions);
    index_deinit(&output->locations);
    index_deinit(&output->modules);
}

void pprof_write_profile(FILE *stream, const Profile *profile)
{
    CLEANUP(output_deinit) Output output = {profile, .stacks = allocate(profile->stacks.count + 1, sizeof(Message))};
    string_of(&output, ""); /* must be the first */
    add_heading(&output);
    reserve_main_mapping(&output);
    add_samples(&output);
    add_mappings(&output);
    VECTOR_EACH (text, &output.strings.texts)
        message_add_text(&output.message, PROFILE_STRING, *text);
    write_gzipped(stream, &output.message);
}
