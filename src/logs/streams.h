/* Sorts the lines of reports into streams, by their prefixes, and those of one stream into reports.
 *
 * A frame must never meet another report's table. When a report starts while an earlier one of its stream still lacks a
 * table, that table may be lost, or two processes may be writing at once. So the later reports wait too, until it shows
 * which. If their lines turn out to be tangled, a frame is resolved only where all their tables agree. */
#pragma once

#include "logs/report.h"

typedef struct {
    char *key;
    bool is_console; /* or else its frames name their own modules, and it has one report */
    bool tangled;
    bool follows_tangle;      /* rows of those tables may still come */
    VECTOR(Report *) reports; /* never empty; the last is being read */
} Stream;

typedef VECTOR(Stream) Streams;

/* Takes over the line and the item, which is what the line says by itself. */
void streams_take(Desk *desk, Streams *streams, LogLine *line, LogItem *item);

/* Finishes the reports that are over once this line, which is of none of them, has come. */
void streams_pass(Desk *desk, Streams *streams, const LogLine *line);

/* Finishes the reports whose next line is overdue. */
void streams_expire(Desk *desk, Streams *streams);

/* Finishes all, and leaves `streams` empty. */
void streams_finish(Desk *desk, Streams *streams);
