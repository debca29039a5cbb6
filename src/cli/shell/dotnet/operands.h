/* How the commands about .NET begin. */
#pragma once

#include "cli/shell/shell.h"
#include "dotnet/runtime.h"

/* Reads the options, which may be NULL, and exactly `count` addresses, and makes the runtime ready. */
Error *managed_operands(Shell *shell, const Request *request, void *options, size_t count, Address *addresses,
                        Runtime **runtime);

/* Text for a cell, since SOS gives tokens and offsets in bare hex. */
typedef struct {
    char text[2 * sizeof(uint64_t) + 1];
} HexText;

#define HEX(number, digits) TEXT(write_hex_text(&(HexText){""}, (number), (digits)))
const char *write_hex_text(HexText *buffer, uint64_t number, int digits);

/* As sheet_field, in SOS's form: the values are aligned, and an address has 16 digits. */
void sos_field(Sheet *sheet, const char *key, const char *label, Cell value);

/* "136(0x88) bytes" */
void sos_size_field(Sheet *sheet, const char *key, const char *label, uint64_t size);
