/* Finds out what a crash was. Each of these may fault, so it is attempted. They fill `record`, with static strings. */
#pragma once

#include "agent/agent.h"
#include "agent/stacks/frames.h"

void facts_init(void);

/* The incident, and what the signal itself tells. */
void facts_of_signal(Record *record, const Fault *fault);

void facts_of_mapping(Record *record);

/* glibc's message and the C++ exception. The thread that aborted must be the calling one. */
void facts_of_abort(Record *record, const TraceView *trace);
