/* The result of a run as one JSON object; docs/formats.md describes it. */
#pragma once

#include <stdio.h>

#include "model/finding.h"

/* Returns false, with errno set, if it cannot be written. */
bool json_write_run(FILE *stream, const RunResult *result);
