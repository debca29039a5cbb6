/* The result of a command as one JSON object; docs/formats.md describes it. A failure shows in the stream's error. */
#pragma once

#include <stdio.h>

#include "model/holdings.h"

void json_write_run(FILE *stream, const RunResult *result);
void json_write_holdings(FILE *stream, const Holdings *holdings);
