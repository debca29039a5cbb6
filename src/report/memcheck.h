/* Findings in the words of Valgrind's Memcheck, for the tools that read its log. `pid` starts each line. */
#pragma once

#include <stdio.h>

#include "model/finding.h"

PRINTF_LIKE(3) void memcheck_write_line(FILE *log, int pid, const char *format, ...);

/* A leak is loss record `number` of `count`. */
void memcheck_write_finding(FILE *log, const Finding *finding, size_t number, size_t count);

void memcheck_write_leak_totals(FILE *log, int pid, const RunResult *result);
