/* A suppression for each finding, in Valgrind's form. */
#pragma once

#include <stdio.h>

#include "model/finding.h"

/* Returns false, with errno set, if they cannot be written. */
bool suppressions_write(FILE *stream, const RunResult *result);
