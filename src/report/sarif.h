/* Findings as SARIF 2.1.0, for code scanning; docs/ci.md describes it. A failure shows in the stream's error. */
#pragma once

#include <stdio.h>

#include "model/finding.h"

/* `gaps` says what could not be checked. Unless it is `complete`, a missing finding does not mean a fixed one. */
void sarif_write(FILE *stream, const FindingList *findings, const TextList *gaps, bool complete);

void sarif_write_run(FILE *stream, const RunResult *result);
