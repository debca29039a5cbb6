/* The commands that go through all written memory. A process runs on meanwhile. */
#include "cli/shell/shell.h"

#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/text.h"
#include "cli/shell/dotnet/objects.h"
#include "target/sweep.h"

enum { MAX_PATTERN_BYTES = 1024, MAX_STRING_BYTES = 1024, USUAL_MOST = 1000, USUAL_LEAST = 8, USUAL_MOST_TEXTS = 50 };

typedef struct {
    bool as_text;
    bool as_utf16;
    bool as_bytes;
    bool as_int;
    uint64_t most;
    uint64_t least;
} Choices;

typedef struct {
    Shell *shell;
    Choices choices;
    uint64_t found;
    uint8_t pattern[MAX_PATTERN_BYTES];
    size_t size;
    size_t alignment;
    Address end;                         /* of the piece before */
    uint8_t kept[2 * MAX_PATTERN_BYTES]; /* the end of that, or the string so far */
    size_t kept_size;
    Address string;
} Search;

#define FIELD(field) .offset = offsetof(Choices, field)
#define MOST_OPTION(usual)                                                                          \
    {                                                                                               \
        "max", "N", "stop after N; 0 is no limit (default: " usual ")", OPTION_NUMBER, FIELD(most), \
            .maximum = INT64_MAX                                                                    \
    }

static const Option search_options[] = {
    {"text", NULL, "VALUE is text, even without quotes", OPTION_FLAG, FIELD(as_text)},
    {"utf16", NULL, "it is text, kept as UTF-16", OPTION_FLAG, FIELD(as_utf16)},
    {"bytes", NULL, "it is pairs of hex digits", OPTION_FLAG, FIELD(as_bytes)},
    {"int", NULL, "it is a 4-byte number, in decimal or with 0x", OPTION_FLAG, FIELD(as_int)},
    MOST_OPTION("1,000"),
    {0},
};

static const Option string_options[] = {
    {"min", "N", "the least length (default: 8; for .NET, none)", OPTION_NUMBER, FIELD(least), .minimum = 1,
     .maximum = MAX_STRING_BYTES},
    MOST_OPTION("1,000; for .NET, 50"),
    {0},
};

static bool wants_more(const Search *search)
{
    return !(search->choices.most && search->found >= search->choices.most) &&
           !sheet_is_abandoned(&search->shell->sheet);
}

/* Matches that begin within the first `starts` bytes. */
static void find_matches(Search *search, Address address, const uint8_t *bytes, size_t size, size_t starts)
{
    for (const uint8_t *at = bytes;
         wants_more(search) && (at = memmem(at, size - (size_t)(at - bytes), search->pattern, search->size)) &&
         at < bytes + starts;
         at++) {
        Address match = address + (size_t)(at - bytes);
        if (match % search->alignment != 0)
            continue;
        AUTO_FREE char *place = shell_describe(search->shell, NULL, match);
        SHEET_ROW(&search->shell->sheet, ADDRESS(match), TEXT(place));
        search->found++;
    }
}

static bool search_piece(void *context, Address address, const uint8_t *bytes, size_t size)
{
    Search *search = context;
    size_t before = address == search->end ? search->kept_size : 0, overlap = min_u64(size, search->size - 1);
    memcpy(search->kept + before, bytes, overlap);
    find_matches(search, address - before, search->kept, before + overlap, before);
    find_matches(search, address, bytes, size, size);
    memcpy(search->kept, bytes + size - overlap, search->kept_size = overlap);
    search->end = address + size;
    return wants_more(search);
}

static void append_unit(Search *search, uint32_t unit)
{
    for (size_t i = 0; i < (search->choices.as_utf16 ? 2U : 1U); i++, search->size++)
        if (search->size < MAX_PATTERN_BYTES)
            search->pattern[search->size] = (uint8_t)(unit >> 8 * i);
}

static bool encode_text(Search *search, const char *text)
{
    for (size_t length = 1; *text; text += length) {
        int32_t code = search->choices.as_utf16 ? utf8_decode(text, &length) : (uint8_t)*text;
        if (code < 0)
            return false;
        if (code > UINT16_MAX)
            append_unit(search, 0xd800 | (uint32_t)(code - 0x10000) >> 10);
        append_unit(search, code > UINT16_MAX ? 0xdc00 | ((uint32_t)code & 0x3ff) : (uint32_t)code);
    }
    return search->size > 0 && search->size <= MAX_PATTERN_BYTES;
}

static Error *make_pattern(Search *search, const Request *request, const char *word)
{
    const Choices *choices = &search->choices;
    search->alignment = 1;
    if (choices->as_bytes)
        return (search->size = hex_to_bytes(word, search->pattern, MAX_PATTERN_BYTES))
                   ? NULL
                   : request_misused(request, "give up to 1,024 pairs of hex digits");
    if (choices->as_text || choices->as_utf16 || strpbrk(request->text, "\"'"))
        return encode_text(search, word) ? NULL
                                         : request_misused(request, "give from 1 to 1,024 bytes of text, in UTF-8");
    uint64_t value = 0;
    Error *error = choices->as_int ? request_number(request, word, &value) : shell_address(search->shell, word, &value);
    search->size = search->alignment = choices->as_int ? sizeof(uint32_t) : sizeof value;
    memcpy(search->pattern, &value, search->size);
    return error || !choices->as_int || value <= UINT32_MAX ? error
                                                            : request_misused(request, "that does not fit 4 bytes");
}

/* `words` are none, or START and END. */
static Error *parse_range(Shell *shell, const Request *request, char *const *words, Range *range)
{
    *range = (Range){0, UINT64_MAX};
    if (!words[0] || !words[1])
        return words[0] ? request_misused(request, "give both ends of the range") : NULL;
    Error *error = shell_address(shell, words[0], &range->start);
    if (error || (error = shell_address(shell, words[1], &range->end)))
        return error;
    return range->start < range->end ? NULL : error_create(0, "the range must end after its start");
}

static Error *sweep(Search *search, Range range, const char *key, const Column *columns, SweepVisitor *visit)
{
    Shell *shell = search->shell;
    sheet_table(&shell->sheet, key, columns);
    target_sweep(shell->subject.target, &shell->subject.scene.mappings, range, visit, search);
    visit(search, 0, (const uint8_t *)"", 0);
    sheet_end(&shell->sheet);
    sheet_field(&shell->sheet, "count", "found", NUMBER(search->found));
    if (search->choices.most && search->found >= search->choices.most)
        sheet_field(&shell->sheet, "limited", "stopped at the limit, which -max raises", FLAG(true));
    return NULL;
}

static Error *search_memory(Shell *shell, const Request *request)
{
    static const Column columns[] = {{"address", "", 16}, {"meaning", "", 0}, {0}};
    Search search = {.shell = shell, .choices.most = USUAL_MOST};
    Request rest;
    Range range;
    Error *error = request_parse(request, &search.choices, 1, 3, &rest);
    if (error || (error = make_pattern(&search, request, rest.words[0])) ||
        (error = parse_range(shell, request, rest.words + 1, &range)))
        return error;
    return sweep(&search, range, "matches", columns, search_piece);
}

static void end_string(Search *search)
{
    if (search->kept_size >= search->choices.least && wants_more(search)) {
        search->kept[min_u64(search->kept_size, MAX_STRING_BYTES)] = '\0';
        SHEET_ROW(&search->shell->sheet, ADDRESS(search->string), NUMBER(search->kept_size),
                  TEXT((char *)search->kept));
        search->found++;
    }
    search->kept_size = 0;
}

static bool scan_piece(void *context, Address address, const uint8_t *bytes, size_t size)
{
    Search *search = context;
    if (address != search->end)
        end_string(search);
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] < ' ' || bytes[i] >= 0x7f) {
            if (search->kept_size > 0)
                end_string(search);
            continue;
        }
        search->string = search->kept_size ? search->string : address + i;
        search->kept[min_u64(search->kept_size++, MAX_STRING_BYTES)] = bytes[i];
    }
    search->end = address + size;
    return wants_more(search);
}

static Error *list_strings(Shell *shell, const Request *request)
{
    static const Column columns[] = {{"address", "Address", -16}, {"length", "Length", 7}, {"text", "Text", 0}, {0}};
    Search search = {.shell = shell, .choices = {.most = USUAL_MOST, .least = USUAL_LEAST}};
    bool is_managed = shell_means_managed(shell);
    if (is_managed)
        search.choices = (Choices){.most = USUAL_MOST_TEXTS};
    Request rest;
    Range range;
    Error *error = request_parse(request, &search.choices, 0, 2, &rest);
    if (error || (error = parse_range(shell, request, rest.words, &range)))
        return error;
    return is_managed ? shell_managed_strings(shell, range, search.choices.least, search.choices.most)
                      : sweep(&search, range, "strings", columns, scan_piece);
}

const ShellCommand search_commands[] = {
    {"search s", "VALUE [START END]", "find a pointer, or \"text\", in the memory that can be written",
     "search \"PATH=\"", NEEDS_THREADS, search_memory, search_options},
    {"strings", "[START END]", "list the ASCII text in that memory; or rank .NET's strings by their copies",
     "strings -min 20", NEEDS_MAPPINGS, list_strings, string_options},
    {0},
};
