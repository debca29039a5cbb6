/* What `ps` prints. */
#pragma once

#include "model/process.h"
#include "report/text.h"

void text_write_processes(TextOutput out, const ProcessList *processes);
void json_write_processes(FILE *stream, const ProcessList *processes);
