#include "logs/foreign_lines.h"

#include <unistd.h>

#include "base/lines.h"
#include "base/prefix.h"
#include "base/scan.h"

static char *copy_between(const char *start, const char *end)
{
    return end > start ? copy_text_prefix(start, (size_t)(end - start)) : NULL;
}

static bool fill_frame(LogItem *item, Form form, const char *start, const char *description)
{
    item->part = PART_FRAME;
    item->form = form;
    item->kept = (size_t)(description - start);
    item->has_value = true;
    return item->module.name;
}

/* Cuts " (BuildId: ID)" from the end of `text`. False if the line was cut short in it. */
static bool take_build_id(char *text, LoggedModule *module)
{
    char *label = strstr(text, " (BuildId:");
    if (!label)
        return true;
    const char *id = scan_blanks(scan_text(label, " (BuildId:")), *end = strchr(id, ')');
    *label = '\0';
    return end && logged_module_read_id(module, id, end);
}

bool parse_sanitizer_frame(const char *at, LogItem *item)
{
    const char *rest = scan_0x(scan_blanks(scan_decimal(scan_text(at, "#"), &item->number)), &item->address);
    AUTO_FREE char *text = copy_text(scan_text(rest, " ") ? rest : NULL);
    if (!text || !take_build_id(text, &item->module))
        return false;
    const char *plus = scan_find_last(text, "+0x"), *open = scan_find_last(text, " (/");
    open = open ? open : scan_find_last(text, " (");
    if (!open || !plus || plus < open || plus[-1] == ' ' ||
        !scan_is_done(scan_text(scan_0x(plus + 1, &item->value), ")")))
        return false;
    const char *function = scan_text(text, " in ");
    item->text = function ? copy_between(function, open) : NULL;
    item->module.name = copy_between(open + 2, plus);
    item->exact = true;
    return fill_frame(item, FORM_SANITIZER, at, rest + 1);
}

/* "(FUNCTION+12)", at the end of `text`, after any "(offset 0x1000)" and "(deleted)". */
static void read_tombstone_function(const char *text, LogItem *item)
{
    uint64_t ignored;
    const char *rest = scan_optional(text, " (deleted)"),
               *offset = scan_text(scan_0x(scan_text(rest, " (offset "), &ignored), ")"),
               *function = scan_text(offset ? offset : rest, " ("), *plus = scan_find_last(function, "+");
    item->has_distance = scan_is_done(scan_text(scan_decimal(scan_text(plus, "+"), &item->distance), ")"));
    if (function)
        item->text = copy_between(function, item->has_distance ? plus : function + strlen(function) - 1);
}

bool parse_tombstone_frame(const char *at, LogItem *item)
{
    const char *pc = scan_text(scan_blanks(scan_decimal(scan_text(at, "#"), &item->number)), "pc "),
               *path = scan_blanks(scan_text(scan_hex(scan_optional(pc, "0x"), &item->value), " "));
    AUTO_FREE char *text = copy_text(path);
    if (!text || !take_build_id(text, &item->module) || strstr(trim(text), "  "))
        return false; /* two blanks follow the function of a frame that was rewritten before */
    const char *end = strstr(text, " (");
    if (end)
        read_tombstone_function(end, item);
    end = end ? end : text + strlen(text);
    const char *in_archive = memrchr(text, '!', (size_t)(end - text));
    item->module.name = copy_between(in_archive ? in_archive + 1 : text, end);
    item->exact = true;
    return fill_frame(item, FORM_TOMBSTONE, at, path);
}

/* "[START+SIZE]" or "[OFFSET,START+SIZE]" */
static const char *scan_mapping(const char *at, LogItem *item)
{
    uint64_t start = 0;
    at = scan_hex(scan_text(at, "["), &start);
    item->has_file_offset = scan_text(at, ",");
    item->file_offset = start;
    at = item->has_file_offset ? scan_hex(at + 1, &start) : at;
    at = scan_text(scan_hex(scan_text(at, "+"), &item->mapping_size), "]");
    item->value = item->address - start;
    return item->value < item->mapping_size ? at : NULL;
}

bool parse_kernel_fault(const char *at, LogItem *item)
{
    const char *trap = scan_text(at, "traps: "),
               *ip = trap ? scan_past(trap, " ip:") : scan_past(scan_text(at, "segfault at "), " ip "),
               *name = scan_past(scan_past(scan_hex(ip, &item->address), " error"), " in ");
    const char *bracket = name ? strchr(name, '[') : NULL;
    while (bracket && !scan_mapping(bracket, item))
        bracket = strchr(bracket + 1, '[');
    if (!bracket || strstr(bracket, " => ")) /* it was rewritten before */
        return false;
    item->module.name = copy_between(name, bracket);
    item->exact =
        !strstr(at, " trap int3 ") && !strstr(at, " trap overflow "); /* those leave ip past the instruction */
    return fill_frame(item, FORM_KERNEL, at, at + strlen(at));
}

/* The start of the path that ends at `end`. It has blanks in it only if there is such a file. */
static const char *find_path(const char *line, const char *end)
{
    const char *word = end;
    while (word > line && word[-1] != ' ' && word[-1] != '\t')
        word--;
    for (const char *start = line; *word != '/' && start < word && word - line <= MAX_PREFIX_BYTES; start++) {
        AUTO_FREE char *path = *start == '/' && (start == line || start[-1] == ' ') ? copy_between(start, end) : NULL;
        if (path && access(path, F_OK) == 0)
            return start;
    }
    return scan_optional(word, "\xef\xbb\xbf");
}

/* Reads "(FUNCTION+0x1a)", "(+0x1234)" or "()", which ends at `end`, and returns its start. */
static const char *read_backtrace_function(const char *line, const char *end, LogItem *item)
{
    const char *open = memrchr(line, '(', (size_t)(end - line));
    if (!open || open + 2 == end)
        return open;
    const char *plus = memchr(open, '+', (size_t)(end - open));
    if (!plus || scan_hex(scan_optional(plus + 1, "0x"), &item->value) != end - 1)
        return NULL;
    item->text = copy_between(open + 1, plus);
    return open;
}

static bool fill_bare_address(const char *line, const char *bracket, LogItem *item)
{
    *item = (LogItem){PART_FRAME, FORM_BACKTRACE, .prefix = (size_t)(bracket - line), .address = item->address};
    return item->prefix <= MAX_PREFIX_BYTES;
}

bool parse_backtrace_frame(const char *line, LogItem *item)
{
    const char *bracket = strrchr(line, '[');
    if (!scan_is_done(scan_text(scan_0x(scan_text(bracket, "["), &item->address), "]")))
        return false;
    if (bracket == line)
        return fill_bare_address(line, bracket, item);
    item->value = item->address; /* without an offset, the program is where it was linked */
    bool spaced = bracket[-1] == ' ';
    const char *end = bracket - spaced;
    if (end > line && end[-1] == ')')
        end = read_backtrace_function(line, end, item);
    else if (spaced)
        return fill_bare_address(line, bracket, item);
    const char *path = end ? find_path(line, end) : NULL;
    if (!path || path - line > MAX_PREFIX_BYTES)
        return false;
    item->prefix = (size_t)(path - line);
    item->module.name = copy_between(path, end);
    return fill_frame(item, FORM_BACKTRACE, line, path);
}
