/* What `stacks` prints. */
#pragma once

#include "model/threads.h"
#include "report/text.h"

/* Threads that do the same are grouped, and the smallest groups come first. */
void text_write_threads(TextOutput out, const ThreadReport *report);
void json_write_threads(FILE *stream, const ThreadReport *report);
