/* Reads text as people really save it: UTF-8 or UTF-16, with or without a byte-order mark, with any line ending. It
 * holds one line at a time, and does not wait for more than the line at hand, so it serves pipes too. */
#pragma once

#include "base/error.h"

enum { MAX_LINE_BYTES = MIB };

typedef struct {
    char *text; /* NUL-terminated, without its ending; the caller may change it, and it holds until the next line */
    size_t length;
    const char *ending; /* "" if the input ends here, or if this is a piece of a longer line */
    size_t number;
} Line;

typedef struct LineReader LineReader;

/* "-" is standard input. `path` must outlive the reader. */
Error *line_reader_open(const char *path, LineReader **reader);

/* Takes over the descriptor. `name` is for messages. */
LineReader *line_reader_adopt(int fd, const char *name);

/* For CLEANUP. */
void line_reader_close(LineReader **reader);

/* False at the end, and after an error. A line longer than MAX_LINE_BYTES comes in pieces. */
bool line_reader_next(LineReader *reader, Line *line);

/* Whether the next line would have to be waited for. */
bool line_reader_is_drained(const LineReader *reader);

/* Why reading stopped early, or NULL. */
Error *line_reader_error(const LineReader *reader);

const char *line_reader_name(const LineReader *reader);

/* How many bytes have been taken from the input. */
uint64_t line_reader_consumed(const LineReader *reader);

/* Cuts white space, and a byte-order mark left by joining files, from both ends, in place. */
char *trim(char *text);
