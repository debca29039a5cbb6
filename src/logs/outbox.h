/* The lines of a log on their way out. They leave in the order in which they came, so a line that is held keeps back
 * all that follow it. */
#pragma once

#include <stdio.h>

#include "base/lines.h"

typedef struct LogLine {
    struct LogLine *next;
    char *text; /* as it was read */
    size_t length;
    const char *ending;
    size_t number;
    char *message;     /* what the program wrote, with its prefix: `text`, made plain and out of Docker's JSON */
    const char *tail;  /* in a line of Docker's, what follows the message; otherwise NULL */
    char *replacement; /* messages that each end in a newline, or NULL to leave the line as it was */
    bool held;
} LogLine;

typedef struct {
    FILE *stream; /* NULL: the lines go nowhere */
    LogLine *first;
    LogLine *last;
    size_t bytes;     /* that the lines in it take */
    bool within_line; /* what was written last had no ending */
} Outbox;

LogLine *log_line_create(const Line *line);
LogLine *log_line_copy(const LogLine *line);
void log_line_destroy(LogLine *line);

/* Adds to the replacement: the first `kept` bytes of the message, then `text`, which is escaped. */
void log_line_add(LogLine *line, size_t kept, const char *text);

/* The same for lines that are escaped already. */
void log_line_add_lines(LogLine *line, size_t kept, const char *lines);

/* Takes over the line, which stays valid for as long as it, or a line before it, is held. */
void outbox_add(Outbox *outbox, LogLine *line);

/* The same, but after `before`, which is in the outbox. */
void outbox_insert(Outbox *outbox, LogLine *before, LogLine *line);

/* Writes the lines before the first that is held. */
void outbox_send(Outbox *outbox);

/* Gives the last line an ending, if it had none. */
void outbox_end_line(Outbox *outbox);
