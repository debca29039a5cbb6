/* Stacks as flame graph tools read them: "outermost;...;innermost WEIGHT". */
#pragma once

#include <stdio.h>

#include "model/profile.h"

/* Weighs each leak by its bytes or blocks, or by their growth if it has that. */
void folded_write_findings(FILE *stream, const FindingList *findings, bool by_count);

/* The second is that of pt-pmp: "COUNT innermost,...,outermost". */
typedef enum { LINES_FOLDED, LINES_COMPACT } LineForm;

/* The most frequent first, down to `least` samples. */
void folded_write_profile(FILE *stream, const Profile *profile, LineForm form, uint64_t least);
