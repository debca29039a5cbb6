/* A suppression for each finding, in Valgrind's form. */
#pragma once

#include <stdio.h>

#include "model/finding.h"

void suppressions_write(FILE *stream, const RunResult *result);
