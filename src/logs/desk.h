/* What the parts of the rewriter share. */
#pragma once

#include "logs/outbox.h"
#include "logs/resolve.h"
#include "report/symbolized.h"

/* A moment in the reading of an input. Time passes only while the input is waited for. */
typedef struct {
    size_t line;
    uint64_t milliseconds;
} Moment;

typedef struct {
    Resolver resolver;
    Outbox outbox;
    bool colour;
    LogSummary *summary; /* NULL if none is wanted */
    TextList said;       /* the notes that are in the output */
    const char *input;
    Moment now;
    void (*complain)(const char *text);
    bool failed;
} Desk;

/* How long to wait for the next line of a report. */
#define LONG_PATIENCE ((Moment){10000, 10000})
#define SHORT_PATIENCE ((Moment){100, 1000})

static inline bool desk_has_waited(const Desk *desk, Moment since, Moment patience)
{
    return desk->now.line - since.line > patience.line ||
           desk->now.milliseconds - since.milliseconds > patience.milliseconds;
}

/* Empties `notes`. Returns a line like `model`, for the outbox, with those that have not been said, or else NULL. */
LogLine *desk_say(Desk *desk, TextList *notes, const LogLine *model, size_t prefix);

/* Reports and destroys the error. */
void desk_fail(Desk *desk, Error *error);
