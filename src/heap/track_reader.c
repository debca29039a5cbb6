#include "heap/track_reader.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "symbols/elf/load_address.h"

enum { MAX_KEPT_FRAMES = 64 * MIB };

typedef struct {
    uint64_t size;
    size_t count;
    size_t fields;
    Address addresses[MAX_FRAMES];
} TrackLine;

static const char *after_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

static bool parse(const char *text, TrackLine *line)
{
    line->count = line->fields = 0;
    if (!(text = text_number(text, 10, &line->size)) || line->size >> 48 || *(text = after_blanks(text)) != ',')
        return false;
    for (text = after_blanks(text + 1); *text; line->fields++) {
        Address address = 0;
        const char *digits = text_after_any_case(text, "0x"), *null = text_after_any_case(text, "(nil)");
        if (*text != ',' && !(text = null ? null : text_number(digits ? digits : text, 16, &address)))
            return false;
        if (address && line->count < MAX_FRAMES)
            line->addresses[line->count++] = address;
        text = after_blanks(text);
        if (*text && *text != ',')
            return false;
        text = after_blanks(text + (*text == ','));
    }
    return true;
}

bool track_recognizes(const char *line)
{
    uint64_t size;
    const char *rest = text_number(line, 10, &size);
    return rest && *after_blanks(rest) == ',';
}

/* Where two modules have been at one address, it is not known which was meant. */
static int module_at(Snapshot *snapshot, Address address)
{
    int found = NO_MODULE;
    VECTOR_EACH (module, &snapshot->modules) {
        if (range_holds(module->range, address - 1) && found != NO_MODULE) {
            text_list_add_once(
                &snapshot->notes,
                format_text(
                    "%s and %s were loaded at the same address in turn, and a track does not tell which is meant",
                    snapshot->modules.items[found].path, module->path));
            return NO_MODULE;
        }
        found = range_holds(module->range, address - 1) ? (int)(module - snapshot->modules.items) : found;
    }
    return found;
}

static Error *place_binary(const Snapshot *raw, const char *binary, Snapshot *snapshot)
{
    AUTO_FREE Address *addresses = allocate(raw->frames.count, sizeof *addresses);
    for (size_t i = 0; i < raw->frames.count; i++)
        addresses[i] = raw->frames.items[i].pc;
    RecordModule module;
    Error *error = elf_place_program(binary, addresses, raw->frames.count, &module);
    if (error)
        return error;
    snapshot->program = binary;
    if (module.range.end)
        *VECTOR_ADD(&snapshot->modules) = module;
    *VECTOR_ADD(&snapshot->notes) =
        !module.range.end
            ? format_text(
                  "the addresses do not show where %s was loaded, or it is another build, so no names are given",
                  binary)
        : module.bias ? format_text("there is no module list; %s fits its addresses only if it was loaded at 0x%lx, "
                                    "and libraries are not named",
                                    binary, module.bias)
                      : format_text("there is no module list, so only the frames of %s are named", binary);
    return NULL;
}

static void add_with_modules(const Snapshot *raw, Snapshot *snapshot)
{
    VECTOR_EACH (group, &raw->groups) {
        size_t first = snapshot->frames.count;
        for (size_t i = 0; i < group->frame_count; i++) {
            Address address = raw->frames.items[group->first_frame + i].pc;
            *VECTOR_ADD(&snapshot->frames) = (RecordFrame){.pc = address, .module = module_at(snapshot, address)};
        }
        snapshot_add_group(snapshot, &group->facts, first, group->end);
    }
}

/* Returns how many lines could not be read. */
static size_t read_lines(LineReader *lines, const Line *first, Snapshot *raw, size_t *first_bad)
{
    size_t bad = 0, fields = 0;
    Line line = first ? *first : (Line){0};
    for (bool more = first; more && raw->frames.count <= MAX_KEPT_FRAMES; more = line_reader_next(lines, &line)) {
        const char *text = trim(line.text);
        TrackLine parsed;
        bool good = parse(text, &parsed);
        if (!*line.ending && *text && (!good || parsed.fields < fields || text[strlen(text) - 1] != ',')) {
            raw->cut_short = true;
        } else if (good) {
            fields = parsed.fields;
            size_t start = raw->frames.count;
            for (size_t i = 0; i < parsed.count; i++)
                *VECTOR_ADD(&raw->frames) = (RecordFrame){.pc = parsed.addresses[i], .module = NO_MODULE};
            snapshot_add_group(raw, &(LeakFacts){LEAK_UNJUDGED, parsed.size, 1, true, SOURCE_HEAP}, start,
                               parsed.count < fields ? STACK_WHOLE : STACK_TOO_DEEP);
        } else if (*text && *text != '#' && bad++ == 0) {
            *first_bad = line.number;
        }
        if (bad > KIB && bad > raw->groups.count)
            break;
    }
    return bad;
}

Error *track_read(LineReader *lines, const Line *first, const char *binary, Snapshot *snapshot)
{
    CLEANUP(snapshot_deinit) Snapshot raw = {0};
    size_t first_bad = 0, bad = read_lines(lines, first, &raw, &first_bad);
    Error *error = line_reader_error(lines);
    if (!error && raw.frames.count > MAX_KEPT_FRAMES)
        error = error_create(0, "%s has more than 64 million distinct frames, the most that a track may have",
                             snapshot->name);
    if (!error && bad > 0 && (raw.groups.count == 0 || (bad > KIB && bad > raw.groups.count)))
        error = error_create(0, "%s:%zu: expected a size and hex addresses, each followed by a comma", snapshot->name,
                             first_bad);
    if (!error && snapshot->modules.count == 0 && binary)
        error = place_binary(&raw, binary, snapshot);
    if (error)
        return error;
    if (snapshot->modules.count == 0 && !binary && raw.frames.count > 0)
        *VECTOR_ADD(&snapshot->notes) =
            format_text("%s has no module list beside it; name its program with -b BINARY", snapshot->name);
    if (bad > 0)
        *VECTOR_ADD(&snapshot->notes) = format_text("%s:%zu is damaged and left out%s", snapshot->name, first_bad,
                                                    bad > 1 ? ", and so are later lines" : "");
    if (raw.cut_short)
        *VECTOR_ADD(&snapshot->notes) = format_text("%s is cut short, so blocks are missing", snapshot->name);
    snapshot->cut_short = raw.cut_short;
    snapshot->is_track = true;
    add_with_modules(&raw, snapshot);
    return NULL;
}
