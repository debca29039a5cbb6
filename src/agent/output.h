/* Gets a record out: to the launcher, or else to --out and the log. Async-signal-safe. It is for the thread whose turn
 * it is to report. */
#pragma once

#include "layout/channel.h"

/* Writes to --log, or else to standard error. A crashing process, and one in production, wait only briefly for a
 * reader. Call it with the program's signals blocked: a SIGPIPE that it causes is taken back. */
void output_print(const Writer *message);

/* A buffer for that. */
Writer output_writer(void);

/* These two are what a record gets when there is no launcher. */
void output_keep(const Record *record);
void output_console(const Record *record);

/* Returns whether the launcher took it. */
bool output_deliver(const Record *record, Reply *reply);

/* Leaves the record where a debugger, or the reader of a core, finds it. NULL withdraws it. */
void output_publish(const Record *record);
