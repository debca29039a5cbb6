/* The list of the cores that were written. */
#pragma once

#include <stdio.h>

#include "model/dumps.h"

void json_write_dumps(FILE *stream, int pid, const DumpList *dumps);
