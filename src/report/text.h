/* Findings and summaries for a person to read. Text from the target cannot steer the terminal. */
#pragma once

#include <stdio.h>

#include "model/holdings.h"

typedef struct {
    FILE *stream;
    bool colour;
} TextOutput;

void text_write_finding(TextOutput out, const Finding *finding);

/* Only its stacks, and what else it rests on. */
void text_write_evidence(TextOutput out, const Finding *finding);

/* The largest leaks, at most `leak_limit` unless that is 0, and then the totals. */
void text_write_summary(TextOutput out, const RunResult *result, size_t leak_limit);

void text_write_statistics(TextOutput out, const RunResult *result);

/* At most `limit` stacks, unless that is 0. */
void text_write_holdings(TextOutput out, const Holdings *holdings, size_t limit);

/* "inquest: TEXT" on a line of its own. */
void text_write_message(TextOutput out, const char *text);
