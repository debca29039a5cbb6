/* What `stacks` and `ps` print. */
#pragma once

#include "model/process.h"
#include "model/threads.h"
#include "report/text.h"

/* Threads that do the same are grouped, and the smallest groups come first. */
void text_write_threads(TextOutput out, const ThreadReport *report);
void json_write_threads(FILE *stream, const ThreadReport *report);

void text_write_processes(TextOutput out, const ProcessList *processes);
void json_write_processes(FILE *stream, const ProcessList *processes);

/* Between these two go the answers of the shell's commands, each an object. */
void json_begin_session(FILE *stream, int pid, const char *program);
void json_end_session(FILE *stream);
