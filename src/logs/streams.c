#include "logs/streams.h"

#include <stdlib.h>

#include "base/prefix.h"
#include "base/scan.h"
#include "logs/tangle.h"

enum { MAX_STREAMS = 1024, MAX_REPORT_LINES = 100000, MAX_ROWS = 4096 };

static Report *current(const Stream *stream)
{
    return stream->reports.items[stream->reports.count - 1];
}

/* Whether its lines are sure to be those of one report, so that rows can be used as they come. */
static bool is_plain(const Stream *stream)
{
    return stream->reports.count == 1 && !stream->follows_tangle;
}

static void finish_first(Desk *desk, Stream *stream)
{
    report_finish(desk, stream->reports.items[0], !stream->tangled);
    memmove(stream->reports.items, stream->reports.items + 1, --stream->reports.count * sizeof(Report *));
}

static void finish_reports(Desk *desk, Stream *stream)
{
    if (stream->tangled)
        tangle_settle(desk, stream->reports.items, stream->reports.count);
    while (stream->reports.count > 0)
        finish_first(desk, stream);
    stream->follows_tangle = stream->tangled;
    stream->tangled = false;
}

static void remove_stream(Desk *desk, Streams *streams, Stream *stream)
{
    finish_reports(desk, stream);
    free(stream->reports.items);
    free(stream->key);
    memmove(stream, stream + 1, (size_t)(streams->items + --streams->count - stream) * sizeof *stream);
}

/* Whether nothing more is needed from it. */
static bool is_complete(const Stream *stream)
{
    const Report *report = current(stream);
    return is_plain(stream) && report->waiting == 0 && (report->tables > 0 || !stream->is_console);
}

static bool is_owed_a_table(const Desk *desk, const Stream *stream)
{
    if (stream->tangled)
        return !tangle_has_all_tables(stream->reports.items, stream->reports.count) &&
               !desk_has_waited(desk, stream->reports.items[0]->last_seen, LONG_PATIENCE);
    VECTOR_EACH (report, &stream->reports)
        if (report_lacks_rows(*report))
            return true;
    return false;
}

static void begin_report(Desk *desk, Stream *stream, bool has_header)
{
    stream->tangled |= !has_header && stream->reports.count > 1;
    if ((has_header || !stream->tangled) && !is_owed_a_table(desk, stream))
        finish_reports(desk, stream);
    *VECTOR_ADD(&stream->reports) = NEW(Report);
}

static bool repeats_a_heading(const Report *report, const LogItem *heading)
{
    VECTOR_EACH (stack, &report->stacks) {
        const LogItem *earlier = &stack->heading;
        if ((heading->role == ROLE_ACCESS && heading->form == FORM_INQUEST) ||
            (earlier->part == PART_HEADING && earlier->role == heading->role &&
             (heading->role != ROLE_COUNT || earlier->number == heading->number)))
            return true;
    }
    return false;
}

static const OpenStack *stack_being_read(const Report *report)
{
    const OpenStack *stack = report->stacks.count ? &report->stacks.items[report->stacks.count - 1] : NULL;
    return stack && stack->frames > 0 ? stack : NULL;
}

/* Frames that were rewritten before share a number with those that they are inlined into. */
static bool restarts_numbering(const Report *report, const LogItem *frame)
{
    const OpenStack *stack = stack_being_read(report);
    if (!stack || frame->form == FORM_BACKTRACE || (report->label.part && frame->number == 0))
        return false;
    return frame->number < stack->last_number || (frame->number == stack->last_number && !frame->name);
}

static bool skips_numbers(const Report *report, const LogItem *frame)
{
    const OpenStack *stack = stack_being_read(report);
    return stack && !stack->may_skip && frame->number > stack->last_number + 1;
}

static bool starts_another(const Report *report, const LogItem *item)
{
    bool forms_differ = item->form != report->form && item->form != FORM_CONSOLE && report->form != FORM_CONSOLE;
    if (item->part == PART_HEADING || item->part == PART_FRAME)
        return report->tables > 0 || forms_differ ||
               (item->part == PART_HEADING ? repeats_a_heading(report, item) : restarts_numbering(report, item));
    return item->part == PART_HEADER;
}

static bool is_of_a_second_table(const Report *report, const LogItem *item)
{
    if (item->part == PART_TABLE)
        return report->tables > 0;
    return item->part == PART_MODULE && report->rows.count > 0 &&
           (item->number <= report->rows.items[report->rows.count - 1].number || report->rows.count >= MAX_ROWS);
}

static void add_to_stream(Desk *desk, Stream *stream, LogLine *line, LogItem *item)
{
    if (stream->reports.count == 0 || starts_another(current(stream), item))
        begin_report(desk, stream, item->part == PART_HEADER);
    Report *report = current(stream);
    bool is_row = item->part == PART_MODULE;
    if (!is_plain(stream))
        stream->tangled |= is_of_a_second_table(report, item) || (is_row && report->tables == 0) ||
                           (item->part == PART_FRAME && skips_numbers(report, item));
    report_add(desk, report, item, line);
    if (is_row && is_plain(stream))
        report_use_last_row(desk, report);
}

/* Programs number the lines of a backtrace as they like: "#3", "(3)", "[3]", "3:". */
static size_t without_counter(const char *line, size_t prefix)
{
    size_t end = prefix, start;
    while (end > 0 && line[end - 1] == ' ')
        end--;
    for (start = end; start > 0 && strchr("#()[]:0123456789", line[start - 1]);)
        start--;
    bool is_logcat = end - start >= 2 && text_after(line + end - 2, "):");
    return end - start <= strlen("(99)") && !is_logcat && (start == 0 || line[start - 1] == ' ') ? start : prefix;
}

static Stream *find_stream(Streams *streams, const char *key, bool is_console)
{
    VECTOR_EACH (stream, streams)
        if (stream->is_console == is_console && text_equal(stream->key, key))
            return stream;
    return NULL;
}

/* Finds what the line says within a report, if anything, and returns that report's key. */
static char *parse_within(const Streams *streams, const LogLine *line, LogItem *item)
{
    VECTOR_EACH (stream, streams) {
        bool is_open = stream->is_console && (current(stream)->tables == 0 || !is_plain(stream));
        const char *body = is_open ? prefix_skip(line->message, stream->key) : NULL;
        if (!body || !(*item = item_parse_within(line->message, body)).part)
            continue;
        if (item->part != PART_LABEL || current(stream)->tables == 0)
            return copy_text(stream->key);
        item_deinit(item);
    }
    return NULL;
}

static char *key_of(const Streams *streams, const LogLine *line, LogItem *item)
{
    if (item->part == PART_NONE)
        return parse_within(streams, line, item);
    return prefix_key(line->message,
                      item->form == FORM_BACKTRACE ? without_counter(line->message, item->prefix) : item->prefix);
}

/* By an earlier run, or by the sanitizer. */
static bool is_symbolized_frame(const char *body)
{
    return *body == '#' || strstr(body, " (unverified)");
}

/* Whether the line, which says `item` in the stream `key`, shows that the stream's report is over. */
static bool is_ended_by(const Stream *stream, const LogLine *line, const LogItem *item, const char *key)
{
    const Report *report = current(stream);
    bool is_own = key && stream->is_console == (item->form < FORM_BACKTRACE) && text_equal(key, stream->key);
    if (report->form == FORM_KERNEL || line->number - report->first_line > MAX_REPORT_LINES)
        return true;
    if (is_own)
        return is_plain(stream) && is_of_a_second_table(report, item);
    const char *body = stream->is_console ? NULL : prefix_skip(line->message, stream->key);
    return is_complete(stream) && (stream->is_console || (body && !is_symbolized_frame(body)));
}

static bool can_start_a_report(const LogItem *item)
{
    return item->part == PART_HEADER || item->part == PART_HEADING ||
           (item->part == PART_FRAME && (item->indexed || item->module.name));
}

static Stream *stream_for(Desk *desk, Streams *streams, const LogItem *item, const char *key)
{
    bool is_console = item->form < FORM_BACKTRACE;
    Stream *stream = find_stream(streams, key, is_console);
    if (stream)
        return item->part == PART_MODULE && current(stream)->tables == 0 && is_plain(stream) ? NULL : stream;
    if (!can_start_a_report(item))
        return NULL;
    if (streams->count == MAX_STREAMS)
        remove_stream(desk, streams, streams->items);
    stream = VECTOR_ADD(streams);
    *stream = (Stream){.key = copy_text(key), .is_console = is_console};
    return stream;
}

static void remove_ended(Desk *desk, Streams *streams, const LogLine *line, const LogItem *item, const char *key)
{
    for (size_t i = 0; i < streams->count;) {
        if (is_ended_by(&streams->items[i], line, item, key))
            remove_stream(desk, streams, &streams->items[i]);
        else
            i++;
    }
}

void streams_pass(Desk *desk, Streams *streams, const LogLine *line)
{
    remove_ended(desk, streams, line, &(LogItem){0}, NULL);
}

void streams_take(Desk *desk, Streams *streams, LogLine *line, LogItem *item)
{
    AUTO_FREE char *key = key_of(streams, line, item);
    remove_ended(desk, streams, line, item, key);
    Stream *stream = key ? stream_for(desk, streams, item, key) : NULL;
    if (stream)
        add_to_stream(desk, stream, line, item);
    outbox_add(&desk->outbox, line);
    item_deinit(item);
}

/* Once the table that was owed is overdue, it counts as lost, and the reports after it as what they seem. */
static void write_off(Desk *desk, Stream *stream)
{
    if (stream->tangled || stream->reports.count == 1)
        return;
    while (stream->reports.count > 1 && (!report_lacks_rows(stream->reports.items[0]) ||
                                         desk_has_waited(desk, stream->reports.items[0]->last_seen, LONG_PATIENCE)))
        finish_first(desk, stream);
    if (is_plain(stream))
        report_use_table(desk, current(stream));
}

void streams_expire(Desk *desk, Streams *streams)
{
    for (size_t i = 0; i < streams->count;) {
        Stream *stream = &streams->items[i];
        write_off(desk, stream);
        if (desk_has_waited(desk, current(stream)->last_seen, is_complete(stream) ? SHORT_PATIENCE : LONG_PATIENCE))
            remove_stream(desk, streams, stream);
        else
            i++;
    }
}

void streams_finish(Desk *desk, Streams *streams)
{
    while (streams->count > 0)
        remove_stream(desk, streams, streams->items);
    free(streams->items);
    *streams = (Streams){0};
}
