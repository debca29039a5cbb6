#include "logs/documents.h"

#include <stdlib.h>

#include "base/prefix.h"
#include "base/scan.h"
#include "diagnose/finding.h"
#include "diagnose/record_reader.h"
#include "logs/dotnet_json.h"

#define RECORD_KEY "\"inquest_record\""

enum { MAX_DOCUMENTS = 1024 };

typedef enum { SORT_UNKNOWN, SORT_RECORD, SORT_DOTNET } Sort;

typedef struct Document {
    char *key;
    size_t prefix;
    VECTOR(LogLine *) lines; /* the first is held */
    VECTOR(char) json;
    size_t depth;
    bool in_string;
    bool escaped;
    bool has_payload;
    Sort sort;
    Moment last_seen;
} Document;

static void release(Documents *documents, size_t index)
{
    Document *document = documents->items[index];
    document->lines.items[0]->held = false;
    free(document->lines.items);
    free(document->json.items);
    free(document->key);
    free(document);
    memmove(documents->items + index, documents->items + index + 1, (--documents->count - index) * sizeof(Document *));
}

static void complain(Desk *desk, const Document *document, const char *reason)
{
    desk_fail(desk, error_create(0, "%s, line %zu: %s", desk->input, document->lines.items[0]->number, reason));
}

static void give_up(Desk *desk, Documents *documents, size_t index)
{
    const Document *document = documents->items[index];
    if (document->sort != SORT_UNKNOWN)
        complain(desk, document,
                 document->sort == SORT_RECORD ? "a record is damaged: it is cut short"
                                               : "a .NET crash report is damaged: it is cut short");
    release(documents, index);
}

/* Records of other types have no stacks to name, and stay as they are. */
static Error *write_record(Desk *desk, const Document *document, TextOutput out)
{
    ParsedRecord *parsed;
    Error *error = record_parse(document->json.items, document->json.count, &parsed);
    if (error)
        return error;
    if (parsed->record.type == RECORD_FINDING) {
        Options options = options_default();
        Finding finding = diagnose_record(desk->resolver.native, &parsed->record, &options);
        text_write_finding(out, &finding);
        if (desk->summary) {
            VECTOR_EACH (note, &finding.notes)
                text_list_add_once(&desk->summary->notes, copy_text(*note));
            *VECTOR_ADD(&desk->summary->findings) = finding;
        } else {
            finding_deinit(&finding);
        }
    }
    parsed_record_destroy(parsed);
    return NULL;
}

/* Returns whether text has taken the document's place. */
static bool replace(Desk *desk, const Document *document)
{
    LogLine *first = document->lines.items[0];
    AUTO_FREE char *text = NULL;
    size_t size;
    TextOutput out = {open_memstream(&text, &size), desk->colour && !first->tail};
    if (!out.stream)
        abort();
    TextList notes = {0};
    Error *error = document->sort == SORT_RECORD ? write_record(desk, document, out)
                                                 : dotnet_json_write(desk, document->json.items, document->json.count,
                                                                     first->number, out, &notes);
    fclose(out.stream);
    if (error)
        complain(desk, document, error->message);
    error_destroy(error);
    if (size > 0) {
        log_line_add_lines(first, document->prefix, text);
        for (size_t i = 1; i < document->lines.count; i++)
            log_line_add_lines(document->lines.items[i], 0, "");
    }
    LogLine *said = desk_say(desk, &notes, first, document->prefix);
    if (said)
        outbox_insert(&desk->outbox, first, said);
    return size > 0;
}

/* Appends text up to the document's end, and returns what is left. */
static const char *append(Document *document, const char *text)
{
    do {
        char next = *VECTOR_ADD(&document->json) = *text++;
        if (document->in_string) {
            document->in_string = document->escaped || next != '"';
            document->escaped = !document->escaped && next == '\\';
        } else {
            document->in_string = next == '"';
            document->depth += (next == '{' || next == '[') - (next == '}' || next == ']');
        }
    } while (*text && document->depth > 0);
    return text;
}

static bool has_key(const char *text, const char *key)
{
    return scan_text(scan_blanks(scan_past(text, key)), ":");
}

static void recognize(Document *document, const char *text)
{
    document->has_payload |= has_key(text, "\"payload\"");
    if (document->sort == SORT_UNKNOWN && has_key(text, RECORD_KEY))
        document->sort = SORT_RECORD;
    if (document->sort == SORT_UNKNOWN && document->has_payload && has_key(text, "\"stack_frames\""))
        document->sort = SORT_DOTNET;
}

static LogLine *rest_of(const Document *document, const LogLine *line, const char *rest)
{
    AUTO_FREE char *text = format_text("%.*s%s", (int)document->prefix, document->lines.items[0]->message, rest);
    return log_line_create(&(Line){text, strlen(text), line->ending, line->number});
}

static void feed(Desk *desk, Documents *documents, size_t index, LogLine *line, const char *body, LogLine **rest)
{
    Document *document = documents->items[index];
    *VECTOR_ADD(&document->lines) = line;
    outbox_add(&desk->outbox, line);
    document->last_seen = desk->now;
    recognize(document, body);
    const char *left = *body ? append(document, body) : body;
    if (document->depth == 0) {
        if (document->sort != SORT_UNKNOWN && replace(desk, document) && !scan_is_done(left))
            *rest = rest_of(document, line, left);
        release(documents, index);
    } else if (document->in_string && *line->ending) {
        give_up(desk, documents, index);
    }
}

/* Of what our records and .NET's hold. A row of a module table, "[0] ...", is not. */
static bool looks_like_json(const char *body)
{
    uint64_t number;
    const char *rest = scan_decimal(body, &number);
    if (rest)
        return scan_is_done(scan_optional(rest, ","));
    return strchr("\"{}],", *body) || (*body == '[' && !scan_decimal(body + 1, &number));
}

static bool starts_a_report(const LogLine *line, const LogItem *item)
{
    const char *start = item->part == PART_DOCUMENT ? scan_blanks(line->message + item->prefix + 1) : NULL;
    return scan_text(start, RECORD_KEY) || scan_text(start, "\"payload\"");
}

/* What is not yet known to be a report is given up at the first line that is not its own. */
static bool continue_one(Desk *desk, Documents *documents, LogLine *line, const LogItem *item, LogLine **rest)
{
    for (size_t i = 0; i < documents->count;) {
        const Document *document = documents->items[i];
        const char *body = prefix_skip(line->message, document->key);
        if (body && looks_like_json(body) && !starts_a_report(line, item)) {
            feed(desk, documents, i, line, body, rest);
            return true;
        }
        if (body || (document->sort == SORT_UNKNOWN && !document->has_payload && !starts_a_report(line, item)))
            give_up(desk, documents, i);
        else
            i++;
    }
    return false;
}

static bool may_start_one(const LogLine *line, const LogItem *item)
{
    const char *body = line->message + item->prefix;
    return item->part == PART_DOCUMENT && (scan_is_done(body + 1) || starts_a_report(line, item) ||
                                           has_key(body, RECORD_KEY) || has_key(body, "\"stack_frames\""));
}

bool documents_take(Desk *desk, Documents *documents, LogLine *line, const LogItem *item, bool is_piece, LogLine **rest)
{
    for (size_t i = 0; is_piece && i < documents->count; i++) {
        if (documents->items[i]->last_seen.line == desk->now.line) {
            feed(desk, documents, i, line, line->message, rest);
            return true;
        }
    }
    if (is_piece || continue_one(desk, documents, line, item, rest))
        return !is_piece;
    if (!may_start_one(line, item))
        return false;
    if (documents->count == MAX_DOCUMENTS)
        give_up(desk, documents, 0);
    Document *document = *VECTOR_ADD(documents) = NEW(Document);
    document->key = prefix_key(line->message, item->prefix);
    document->prefix = item->prefix;
    line->held = true;
    feed(desk, documents, documents->count - 1, line, line->message + item->prefix, rest);
    return true;
}

void documents_expire(Desk *desk, Documents *documents)
{
    for (size_t i = documents->count; i-- > 0;) {
        const Document *document = documents->items[i];
        if (desk_has_waited(desk, document->last_seen, document->sort ? LONG_PATIENCE : SHORT_PATIENCE))
            give_up(desk, documents, i);
    }
}

void documents_finish(Desk *desk, Documents *documents)
{
    while (documents->count > 0)
        give_up(desk, documents, 0);
    free(documents->items);
    *documents = (Documents){0};
}
