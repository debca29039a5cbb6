#include "logs/console_lines.h"

#include "base/scan.h"

/* Undoes escape_terminal. */
static char *copy_unescaped(const char *at, const char *end)
{
    char *text = copy_text_prefix(at, (size_t)(end - at)), *out = text;
    for (const char *in = text; *in;) {
        const char *digits = text_after(in, "\\x");
        char pair[3] = {0};
        uint64_t byte = 0;
        if (digits && digits[0] && scan_hex(memcpy(pair, digits, 2), &byte) == pair + 2 && byte) {
            *out++ = (char)byte;
            in = digits + 2;
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
    return text;
}

/* inquest: KIND: VERDICT   [PROGRAM, pid N] */
bool parse_console_header(const char *at, LogItem *item)
{
    item->part = PART_HEADER;
    item->form = scan_text(at, ".NET Crash Report v") ? FORM_DOTNET : FORM_INQUEST;
    if (item->form == FORM_DOTNET)
        return true;
    const char *title = scan_text(at, "inquest: "), *process = scan_find_last(title, "   ["),
               *pid = scan_find_last(process, ", pid ");
    if (!scan_is_done(scan_text(scan_decimal(scan_text(pid, ", pid "), &item->number), "]")))
        return false;
    item->text = copy_text_prefix(title, (size_t)(process - title));
    item->name = copy_unescaped(scan_text(process, "   ["), pid);
    return !text_equal(item->text, "statistics"); /* which has no stack and no table */
}

/* `thread N "NAME":`, with " as thread M" after it in place of the same frames again. */
static bool parse_thread(const char *at, LogItem *item)
{
    at = scan_decimal(scan_text(at, "thread "), &item->number);
    const char *name = scan_text(at, " \""), *end = scan_find_last(name, "\"");
    if (end)
        item->name = copy_unescaped(name, end);
    const char *rest = scan_past(end ? end : at, ":");
    scan_decimal(scan_text(rest, " as thread "), &item->value);
    return rest;
}

static const char *scan_verb(const char *at, StackRole *role)
{
    static const struct {
        const char *verb;
        StackRole role;
    } verbs[] = {
        {"crashed", ROLE_ACCESS},     {"thrown", ROLE_ACCESS},       {"accessed", ROLE_ACCESS},
        {"read", ROLE_ACCESS},        {"written", ROLE_ACCESS},      {"called", ROLE_ACCESS},
        {"released", ROLE_ACCESS},    {"requested", ROLE_ACCESS},    {"noticed", ROLE_ACCESS},
        {"freed again", ROLE_ACCESS}, {"locked again", ROLE_ACCESS}, {"closed again", ROLE_ACCESS},
        {"unlocked", ROLE_ACCESS},    {"awaited", ROLE_ACCESS},      {"destroyed", ROLE_ACCESS},
        {"used", ROLE_ACCESS},        {"locked", ROLE_LOCKED},       {"closed", ROLE_CLOSED},
        {"opened", ROLE_OPENED},      {"unloaded", ROLE_UNLOADED},   {"loaded", ROLE_LOADED},
        {"freed", ROLE_FREED},        {"allocated", ROLE_ALLOCATED}, {"the next block was allocated", ROLE_NEIGHBOUR},
    };
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        const char *rest = scan_text(at, verbs[i].verb);
        if (rest) {
            *role = verbs[i].role;
            return rest;
        }
    }
    return NULL;
}

static bool fill_heading(const char *at, Form form, LogItem *item)
{
    const char *colon = scan_find_last(at, ":");
    item->part = PART_HEADING;
    item->form = form;
    item->text = colon && scan_is_done(colon + 1) ? copy_text_prefix(at, (size_t)(colon - at)) : copy_text(at);
    return true;
}

bool parse_console_heading(const char *at, LogItem *item)
{
    const char *rest = scan_0x(scan_text(at, "--- thread "), &item->number);
    if (rest) {
        item->role = scan_text(rest, " (crashed)") ? ROLE_ACCESS : ROLE_COUNT;
        return fill_heading(at, FORM_DOTNET, item);
    }
    rest = scan_verb(at, &item->role);
    rest = scan_text(rest, " by ") ? scan_text(rest, " by ") : scan_text(rest, " in ");
    return parse_thread(rest, item) && fill_heading(at, FORM_INQUEST, item);
}

/* NAME {ID}, up to `end`. A name may hold anything, so the braces are sought from the end. */
static bool parse_module(const char *at, const char *end, LoggedModule *module)
{
    AUTO_FREE char *text = copy_text_prefix(at, (size_t)(end - at));
    const char *id = scan_find_last(text, " {"), *text_end = text + (end - at);
    bool has_id = id && text_end[-1] == '}' && logged_module_read_id(module, id + 1, text_end);
    module->name = copy_unescaped(text, has_id ? id : text_end);
    return has_id;
}

/* "[N] " or "(in NAME) ". */
static const char *scan_frame_module(const char *at, LogItem *item)
{
    const char *rest = scan_text(scan_decimal(scan_text(at, "["), &item->index), "] ");
    item->indexed = rest;
    const char *name = scan_text(at, "(in "), *end = name ? strstr(name, ") 0x") : NULL;
    if (name && (end || (end = strstr(name, ") ")))) {
        parse_module(name, end, &item->module);
        return end + 2;
    }
    return rest ? rest : at;
}

/* "token=0xT + 0xIL", or "NAME + 0xIL (token=0xT)". */
static bool parse_managed(const char *at, LogItem *item)
{
    const char *rest = scan_0x(scan_text(at, "token="), &item->value), *plus = rest;
    if (!rest) {
        const char *token = scan_find_last(at, " (token=");
        if (!scan_is_done(scan_text(scan_0x(scan_text(token, " (token="), &item->value), ")")))
            return false;
        plus = scan_find_last(at, " + 0x");
        item->text = copy_text_prefix(at, (size_t)((plus ? plus : token) - at));
    }
    item->has_il = scan_0x(scan_text(plus, " + "), &item->il_offset);
    item->has_value = true;
    item->form = FORM_DOTNET;
    return !rest || item->has_il || scan_is_done(rest);
}

/* "0xOFFSET", "0xOFFSET (pc)", "0xTOKEN 0xIL" or "0xIP (MODULE + 0xOFFSET)". */
static bool parse_numbers(const char *at, LogItem *item)
{
    const char *rest = scan_0x(at, &item->value);
    item->has_value = true;
    item->exact = scan_text(rest, " (pc)");
    item->has_il = scan_is_done(scan_0x(scan_text(rest, " "), &item->il_offset));
    bool is_stub = scan_past(scan_text(rest, " ("), " + 0x");
    item->form = item->exact ? FORM_INQUEST : item->has_il || is_stub ? FORM_DOTNET : FORM_CONSOLE;
    if (is_stub || (!item->indexed && !item->module.name)) {
        item->address = item->value;
        item->has_value = false;
    }
    return item->form != FORM_CONSOLE || scan_is_done(rest);
}

static const char *scan_frame_number(const char *at, LogItem *item)
{
    const char *rest = scan_blanks(scan_text(scan_decimal(scan_text(at, "#"), &item->number), " "));
    item->part = PART_FRAME;
    item->kept = rest ? (size_t)(rest - at) : 0;
    return rest;
}

bool parse_console_frame(const char *at, LogItem *item)
{
    const char *rest = scan_frame_module(scan_frame_number(at, item), item);
    return scan_text(rest, "0x") ? parse_numbers(rest, item) : rest && parse_managed(rest, item);
}

bool parse_console_table(const char *at, LogItem *item)
{
    const char *row = scan_text(scan_decimal(scan_text(at, "["), &item->number), "] ");
    item->part = row ? PART_MODULE : PART_TABLE;
    if (!row)
        return scan_is_done(scan_text(at, "modules:"));
    if (scan_is_done(scan_text(row, "<unknown>")))
        return true;
    const char *brace = strrchr(row, '}'), *rest = scan_text(brace, "}");
    item->module.unloaded = scan_text(rest, " (unloaded)");
    /* "[12] " may also be a prefix, with the row still to come. */
    return scan_is_done(scan_optional(rest, " (unloaded)")) && *scan_blanks(row) != '[' &&
           parse_module(row, rest, &item->module);
}

/* A function that the agent replaces, a method without a token, or a frame that was rewritten before. */
static bool parse_named_frame(const char *at, LogItem *item)
{
    const char *name = scan_frame_number(at, item), *gap = name ? strstr(name, "  ") : NULL;
    if (!name || !*name)
        return false;
    item->text = gap ? copy_text_prefix(name, (size_t)(gap - name)) : copy_text(name);
    const char *place = scan_blanks(gap), *source = place ? strstr(place, "  ") : NULL;
    item->name = source ? copy_text_prefix(place, (size_t)(source - place)) : copy_text(place);
    return true;
}

static bool parse_prose(const char *at, LogItem *item)
{
    static const struct {
        const char *start;
        Part part;
    } sorts[] = {
        {"message: ", PART_MESSAGE}, {"cause: ", PART_MESSAGE}, {"omitted: ", PART_MESSAGE}, {"... ", PART_REMARK}};
    for (size_t i = 0; i < COUNT_OF(sorts); i++) {
        if (scan_text(at, sorts[i].start)) {
            item->part = sorts[i].part;
            item->text = copy_unescaped(at, at + strlen(at));
            return true;
        }
    }
    return false;
}

bool parse_console_detail(const char *at, LogItem *item)
{
    if (*at == '#')
        return parse_named_frame(at, item);
    if (scan_is_done(scan_decimal(scan_text(at, "pid: "), &item->number))) {
        item->part = PART_PID;
        return true;
    }
    if (parse_prose(at, item))
        return true;
    item->role = ROLE_COUNT;
    if (scan_is_done(scan_text(scan_verb(at, &item->role), ":")))
        return fill_heading(at, FORM_INQUEST, item);
    item->role = ROLE_COUNT;
    if (parse_thread(at, item))
        return fill_heading(at, FORM_INQUEST, item);
    if (!scan_is_done(scan_text(scan_find_last(at, ":"), ":")) || scan_text(at, "repeated "))
        return false;
    fill_heading(at, FORM_CONSOLE, item);
    item->part = PART_LABEL;
    return true;
}
