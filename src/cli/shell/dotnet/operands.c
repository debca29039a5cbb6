#include "cli/shell/dotnet/operands.h"

#include <string.h>

enum { LABEL_WIDTH = 12 };

Error *managed_operands(Shell *shell, const Request *request, void *options, size_t count, Address *addresses,
                        Runtime **runtime)
{
    Request rest;
    Error *error = request_parse(request, options, count, count, &rest);
    if (!error)
        error = subject_runtime(&shell->subject, runtime);
    for (size_t i = 0; i < count && !error; i++)
        error = shell_address(shell, rest.words[i], &addresses[i]);
    return error;
}

const char *write_hex_text(HexText *buffer, uint64_t number, int digits)
{
    snprintf(buffer->text, sizeof buffer->text, "%0*lx", digits, number);
    return buffer->text;
}

void sos_field(Sheet *sheet, const char *key, const char *label, Cell value)
{
    AUTO_FREE char *number = value.type == CELL_NUMBER ? format_text("%ld", value.number) : NULL;
    const char *text = value.type == CELL_ADDRESS ? write_hex_text(&(HexText){""}, value.number, 2 * sizeof(Address))
                       : value.type == CELL_FLAG  ? (value.number ? "yes" : "no")
                       : number                   ? number
                                                  : value.text;
    sheet_field(sheet, key, NULL, value);
    if (text)
        sheet_line(sheet, "%s:%*s %s", label, (int)(LABEL_WIDTH - 1 - min_u64(strlen(label), LABEL_WIDTH - 1)), "",
                   text);
}

void sos_size_field(Sheet *sheet, const char *key, const char *label, uint64_t size)
{
    AUTO_FREE char *text = format_text("%lu(0x%lx) bytes", size, size);
    sheet_field(sheet, key, NULL, NUMBER(size));
    sos_field(sheet, NULL, label, TEXT(text));
}
