/* Reads the facts of an incident back from the words of a console report. */
#pragma once

#include "layout/record.h"

/* `header` is "KIND: VERDICT". `in_call` is whether the innermost frame is a function that the agent replaces. Returns
 * the verdict, or NULL if the kind is none of ours. */
const char *verdict_read(const char *header, bool in_call, Incident *incident);

/* Of a remark such as "... 900 more frames that repeat the 2 above"; all zeros unless it tells of a recursion. */
Gap gap_read(const char *remark);

/* Of Memcheck's "N bytes in N blocks are definitely lost in loss record...". False if it is no such line. */
bool loss_record_read(const char *headline, Incident *incident);
