#include "logs/item.h"

#include <stdlib.h>

#include "base/prefix.h"
#include "base/scan.h"
#include "logs/console_lines.h"
#include "logs/foreign_lines.h"

enum { GUID_TEXT_BYTES = 36 };

void item_deinit(LogItem *item)
{
    free(item->text);
    free(item->name);
    free(item->module.name);
    *item = (LogItem){0};
}

bool logged_module_read_id(LoggedModule *module, const char *at, const char *end)
{
    while (at < end && *at == '{')
        at++;
    while (at < end && end[-1] == '}')
        end--;
    char digits[2 * MAX_BUILD_ID + 1];
    Writer writer = WRITER_OVER(digits);
    module->is_guid = end - at == GUID_TEXT_BYTES && at[8] == '-';
    for (; at < end; at++)
        if (*at != '-' || !module->is_guid)
            writer_char(&writer, *at);
    module->id_size = writer.overflowed ? 0 : hex_to_bytes(digits, module->id, MAX_BUILD_ID);
    return module->id_size > 0 || writer.length == 0;
}

static bool parse_note(const char *at, LogItem *item)
{
    const char *note = scan_text(at, "inquest: note: ");
    item->part = PART_NOTE;
    item->text = copy_text(note);
    return note;
}

static bool parse_document(const char *at, LogItem *item)
{
    const char *rest = scan_blanks(scan_text(at, "{"));
    item->part = PART_DOCUMENT;
    return rest && (!*rest || *rest == '"');
}

/* Each byte that a parser wants first, to spare most words of most lines any further look. */
static const struct {
    const char *starts;
    bool (*parse)(const char *at, LogItem *item);
} parsers[] = {
    {"i", parse_note},
    {"{", parse_document},
    {"#", parse_sanitizer_frame},
    {"#", parse_tombstone_frame},
    {"#", parse_console_frame},
    {"st", parse_kernel_fault},
    {"i.", parse_console_header},
    {"acdflnortuw-", parse_console_heading},
    {"m[", parse_console_table},
};

/* The parsers count `kept` from where they start. */
static LogItem placed(LogItem item, size_t prefix)
{
    item.prefix = prefix;
    item.kept += prefix;
    return item;
}

LogItem item_parse(const char *line)
{
    LogItem item = {0};
    const char *at = scan_blanks(scan_optional(line, "\xef\xbb\xbf"));
    for (; *at && at - line <= MAX_PREFIX_BYTES; at = scan_blanks(at + strcspn(at, " \t"))) {
        for (size_t i = 0; i < COUNT_OF(parsers); i++) {
            if (!strchr(parsers[i].starts, *at))
                continue;
            if (parsers[i].parse(at, &item))
                return placed(item, (size_t)(at - line));
            item_deinit(&item);
        }
    }
    if (!parse_backtrace_frame(line, &item))
        item_deinit(&item);
    return item;
}

LogItem item_parse_within(const char *line, const char *body)
{
    LogItem item = {0};
    if (!parse_console_detail(body, &item))
        item_deinit(&item);
    return placed(item, (size_t)(body - line));
}
