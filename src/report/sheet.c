#include "report/sheet.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "base/progress.h"
#include "report/json_parts.h"
#include "report/text_parts.h"

enum { INDENT = 2, NUMBER_BYTES = 40 };

static bool is_plain(const char *text)
{
    while (*text >= ' ' && *text < 0x7f && *text != '"' && *text != '\\')
        text++;
    return !*text;
}

static void write_value(FILE *stream, json_t *value)
{
    json_dumpf(value, stream, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(value);
}

/* Past the deepest level, all share one. */
static __typeof__(((Sheet *)0)->levels[0]) *level_of(Sheet *sheet)
{
    return &sheet->levels[min_u64(sheet->depth, MAX_SHEET_DEPTH - 1)];
}

static void begin_member(Sheet *sheet, const char *key)
{
    bool in_array = level_of(sheet)->closer == ']';
    fputs(!level_of(sheet)->has_members ? "" : in_array ? "," : ", ", sheet->json);
    level_of(sheet)->has_members = true;
    if (in_array) {
        fputs("\n    ", sheet->json);
    } else if (key && is_plain(key)) {
        fprintf(sheet->json, "\"%s\": ", key);
    } else {
        write_value(sheet->json, text_value(key ? key : ""));
        fputs(": ", sheet->json);
    }
}

static bool is_known(Cell cell)
{
    return cell.type != CELL_NONE && (cell.type != CELL_TEXT || cell.text);
}

static void write_member(Sheet *sheet, const char *key, Cell cell)
{
    if (!sheet->json || !key || !is_known(cell) || sheet->depth >= MAX_SHEET_DEPTH)
        return;
    begin_member(sheet, key);
    if (cell.type == CELL_TEXT && !is_plain(cell.text))
        write_value(sheet->json, text_value(cell.text));
    else if (cell.type == CELL_TEXT)
        fprintf(sheet->json, "\"%s\"", cell.text);
    else if (cell.type == CELL_FLAG)
        fputs(cell.number ? "true" : "false", sheet->json);
    else
        fprintf(sheet->json, cell.type == CELL_ADDRESS ? "\"0x%lx\"" : "%ld", cell.number);
}

static const char *text_of(Cell cell, bool in_table, char buffer[NUMBER_BYTES])
{
    Writer writer = writer_over(buffer, NUMBER_BYTES);
    bool is_negative = (int64_t)cell.number < 0 && (cell.type == CELL_NUMBER || cell.type == CELL_BYTES);
    writer_text(&writer, is_negative ? "-" : "");
    uint64_t amount = is_negative ? -cell.number : cell.number;
    if (cell.type == CELL_ADDRESS)
        writer_format(&writer, in_table ? "%016lx" : "0x%lx", amount);
    else if (cell.type == CELL_NUMBER)
        writer_grouped(&writer, amount);
    else if (cell.type == CELL_BYTES)
        writer_size(&writer, amount);
    else if (cell.type == CELL_FLAG)
        writer_text(&writer, amount ? "yes" : "no");
    return cell.type == CELL_TEXT && cell.text ? cell.text : buffer;
}

static void put_text(const Sheet *sheet, const char *style, const char *text)
{
    if (!*style && is_plain(text))
        fputs(text, sheet->text.stream);
    else
        put(sheet->text, style, text);
}

static void pad(const Sheet *sheet, size_t count)
{
    while (count-- > 0)
        fputc_unlocked(' ', sheet->text.stream);
}

static void write_line(const Sheet *sheet, const char *style, const char *text)
{
    if (!sheet->text.stream)
        return;
    pad(sheet, *text ? sheet->indentation : 0);
    put_text(sheet, style, text);
    fputc('\n', sheet->text.stream);
}

void sheet_line(Sheet *sheet, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    if (sheet->text.stream && vasprintf(&text, format, arguments) >= 0) {
        write_line(sheet, PLAIN, text);
        free(text);
    }
    va_end(arguments);
}

void sheet_field(Sheet *sheet, const char *key, const char *label, Cell value)
{
    char buffer[NUMBER_BYTES];
    write_member(sheet, key, value);
    if (label && is_known(value))
        sheet_line(sheet, "%s%s%s", label, *label ? ": " : "", text_of(value, false, buffer));
}

static void write_indented_frames(const Sheet *sheet, const CallStack *stack)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return;
    Columns columns = {0};
    columns_fit(&columns, stack);
    put_frames((TextOutput){stream, sheet->text.colour}, stack, columns);
    fclose(stream);
    for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        pad(sheet, sheet->indentation);
        fwrite(line, 1, (size_t)(end + 1 - line), sheet->text.stream);
    }
}

void sheet_stack(Sheet *sheet, const char *key, const char *label, const CallStack *stack)
{
    if (sheet->text.stream) {
        AUTO_FREE char *heading = format_text("%s:", label ? label : "");
        if (label)
            write_line(sheet, BOLD, heading);
        write_indented_frames(sheet, stack);
    }
    if (!sheet->json || !key || sheet->depth >= MAX_SHEET_DEPTH)
        return;
    json_t *frames = json_array();
    VECTOR_EACH (frame, &stack->frames)
        fill_frame(add_object(frames, NULL), frame);
    begin_member(sheet, key);
    write_value(sheet->json, frames);
    AUTO_FREE char *end_key = format_text("%s_end", key);
    write_member(sheet, end_key, TEXT(stack_end_names[stack->end]));
}

void sheet_finding(Sheet *sheet, const char *key, const Finding *finding)
{
    if (sheet->text.stream)
        text_write_finding(sheet->text, finding);
    if (!sheet->json || sheet->depth >= MAX_SHEET_DEPTH)
        return;
    json_t *object = json_object();
    fill_finding(object, finding);
    begin_member(sheet, key);
    write_value(sheet->json, object);
}

static void open_level(Sheet *sheet, const char *key, const char *label, const char *brackets)
{
    if (label)
        write_line(sheet, BOLD, label);
    if (sheet->depth + 1 >= MAX_SHEET_DEPTH) {
        sheet->depth++;
        return;
    }
    if (sheet->json) {
        begin_member(sheet, key);
        fputc(brackets[0], sheet->json);
    }
    sheet->depth++;
    *level_of(sheet) = (__typeof__(*sheet->levels)){.closer = brackets[1], .indents = label != NULL};
    sheet->indentation += label ? INDENT : 0;
}

void sheet_list(Sheet *sheet, const char *key, const char *label)
{
    open_level(sheet, key, label, "[]");
}

void sheet_object(Sheet *sheet, const char *key, const char *label)
{
    open_level(sheet, key, label, "{}");
}

void sheet_end(Sheet *sheet)
{
    sheet->columns = NULL;
    if (sheet->depth > 0 && sheet->depth < MAX_SHEET_DEPTH) {
        if (sheet->json)
            fputc(level_of(sheet)->closer, sheet->json);
        sheet->indentation -= level_of(sheet)->indents ? INDENT : 0;
    }
    sheet->depth -= sheet->depth > 0;
}

void sheet_end_all(Sheet *sheet)
{
    while (sheet->depth > 0)
        sheet_end(sheet);
}

static bool is_column(const Column *column)
{
    return column->key || column->heading;
}

/* Without `cells`, the headings. Blanks are owed until something follows them. */
static void write_cells(const Sheet *sheet, const Cell *cells)
{
    size_t owed = sheet->indentation;
    for (const Column *column = sheet->columns; is_column(column); column++) {
        if (!column->heading)
            continue;
        char buffer[NUMBER_BYTES];
        const char *text = cells ? text_of(cells[column - sheet->columns], true, buffer) : column->heading;
        size_t width = max_u64((size_t)abs(column->width), strlen(column->heading)),
               spare = width - min_u64(width, strlen(text));
        owed += column->width > 0 ? spare : 0;
        if (*text) {
            pad(sheet, owed);
            put_text(sheet, cells ? PLAIN : BOLD, text);
            owed = 0;
        }
        owed += (column->width > 0 ? 0 : spare) + 1;
    }
    fputc('\n', sheet->text.stream);
}

void sheet_table(Sheet *sheet, const char *key, const Column *columns)
{
    sheet_list(sheet, key, NULL);
    sheet->columns = columns;
    bool has_headings = false;
    for (const Column *column = columns; is_column(column); column++)
        has_headings |= column->heading && *column->heading;
    if (has_headings && sheet->text.stream)
        write_cells(sheet, NULL);
}

void sheet_row(Sheet *sheet, const Cell *cells)
{
    const Column *columns = sheet->columns;
    if (sheet->text.stream)
        write_cells(sheet, cells);
    if (!sheet->json)
        return;
    sheet_object(sheet, NULL, NULL);
    for (const Column *column = columns; is_column(column); column++)
        write_member(sheet, column->key, cells[column - columns]);
    sheet_end(sheet);
    sheet->columns = columns;
}

bool sheet_is_abandoned(const Sheet *sheet)
{
    return progress_is_cancelled() || (sheet->text.stream && !sheet->json && ferror(sheet->text.stream)) ||
           (sheet->json && ferror(sheet->json));
}

void json_begin_session(FILE *stream, int pid, const char *program)
{
    json_t *root = json_object();
    if (pid)
        set_number(root, "pid", (uint64_t)pid);
    set_text(root, "program", program);
    begin_document(stream, &(FindingList){0}, root);
    fputs(", \"commands\": [", stream);
}

void json_end_session(FILE *stream)
{
    fputs("]\n}\n", stream);
}
