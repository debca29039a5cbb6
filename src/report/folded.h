/* Stacks as flame graph tools read them: "outermost;...;innermost WEIGHT". */
#pragma once

#include <stdio.h>

#include "model/finding.h"

/* Weighs each leak by its bytes or blocks, or by their growth if it has that. */
void folded_write_findings(FILE *stream, const FindingList *findings, bool by_count);
