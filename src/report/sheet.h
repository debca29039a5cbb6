/* The answer to a command of the shell. One series of calls writes it as text, as JSON, or as both, and nothing is
 * held back, so it may have millions of rows. All text is escaped here. */
#pragma once

#include "report/text.h"

typedef enum { CELL_NONE, CELL_TEXT, CELL_ADDRESS, CELL_NUMBER, CELL_BYTES, CELL_FLAG } CellType;

/* All zeros is an unknown value: blank in text, and left out of JSON. */
typedef struct {
    CellType type;
    const char *text;
    uint64_t number;
} Cell;

/* A NULL text is unknown. An address has 16 hex digits in a table, and "0x" elsewhere. A number is signed, and has
 * separators in text; bytes are rounded there, as "1.5M". A flag is "yes" or "no". */
#define TEXT(value) ((Cell){CELL_TEXT, (value), 0})
#define ADDRESS(value) ((Cell){CELL_ADDRESS, NULL, (value)})
#define NUMBER(value) ((Cell){CELL_NUMBER, NULL, (uint64_t)(value)})
#define BYTES(value) ((Cell){CELL_BYTES, NULL, (value)})
#define FLAG(value) ((Cell){CELL_FLAG, NULL, (value)})
#define UNKNOWN ((Cell){0})

/* A list of these ends with zeros. */
typedef struct {
    const char *key;     /* NULL: only in text */
    const char *heading; /* NULL: only in JSON. If all are "", the text has no line of headings */
    int width;           /* the least; if it is negative, the column is aligned left */
} Column;

enum { MAX_SHEET_DEPTH = 200 };

/* Set the two streams, either of which may be NULL, and the rest to zero. The JSON is the members of an object. */
typedef struct {
    TextOutput text;
    FILE *json;
    size_t depth;
    struct {
        char closer;
        bool has_members;
        bool indents;
    } levels[MAX_SHEET_DEPTH];
    size_t indentation;
    const Column *columns;
} Sheet;

/* A line that is only in the text. */
PRINTF_LIKE(2) void sheet_line(Sheet *sheet, const char *format, ...);

/* "LABEL: value". With a NULL key it is only in the text, and with a NULL label only in the JSON. */
void sheet_field(Sheet *sheet, const char *key, const char *label, Cell value);

/* The frames, after "LABEL:" unless that is NULL. The JSON has them under the key, and their end under KEY_end. */
void sheet_stack(Sheet *sheet, const char *key, const char *label, const CallStack *stack);

/* As `inquest run` reports it. */
void sheet_finding(Sheet *sheet, const char *key, const Finding *finding);

/* Each of these lasts until sheet_end. A table holds rows, a list holds objects, whose key is NULL, and an object holds
 * anything. The text within a list or object is indented if it has a label, which stands on a line before it. */
void sheet_table(Sheet *sheet, const char *key, const Column *columns);
void sheet_list(Sheet *sheet, const char *key, const char *label);
void sheet_object(Sheet *sheet, const char *key, const char *label);
void sheet_end(Sheet *sheet);

/* A cell for each column: SHEET_ROW(sheet, ADDRESS(at), TEXT(name)). */
#define SHEET_ROW(sheet, ...) sheet_row((sheet), (const Cell[]){__VA_ARGS__})
void sheet_row(Sheet *sheet, const Cell *cells);

/* Ends all that is open, as after an error. */
void sheet_end_all(Sheet *sheet);

/* Whether writing more is useless: the command has been cancelled, or its reader has gone. */
bool sheet_is_abandoned(const Sheet *sheet);

/* Between these two go the answers of the shell's commands, each an object. */
void json_begin_session(FILE *stream, int pid, const char *program);
void json_end_session(FILE *stream);
