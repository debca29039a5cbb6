/* Reads the facts of an incident back from the words of a console report. */
#pragma once

#include "layout/incident.h"

/* `header` is "KIND: VERDICT". `in_call` is whether the innermost frame is a function that the agent replaces. Returns
 * the verdict, or NULL if the kind is none of ours. */
const char *verdict_read(const char *header, bool in_call, Incident *incident);
