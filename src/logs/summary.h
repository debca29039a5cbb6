/* Keeps the reports of a log for JSON. */
#pragma once

#include "logs/report.h"

/* Takes the report's frames. One of ours that is `sound` becomes a finding; all other stacks become a LoggedReport. */
void summary_add(LogSummary *summary, Report *report, const char *input, bool sound);

void summary_deinit(LogSummary *summary);
void logged_report_deinit(LoggedReport *report);
