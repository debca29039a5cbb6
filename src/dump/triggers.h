/* Waits for a reason to dump. Levels are read from /proc; only a crash, an exit or a signal needs the process traced.
 */
#pragma once

#include "layout/option_parser.h"
#include "target/events.h"

/* 0 is off. */
typedef struct {
    uint64_t cpu; /* in percent of one processor */
    uint64_t rss; /* in bytes, or a PERCENTAGE */
    uint64_t threads;
    uint64_t descriptors;
    uint64_t every;   /* in nanoseconds */
    uint64_t signals; /* as in Interests */
    bool crash;
    bool exit;
} Triggers;

/* Reads the values of --on. Returns false with a message in `error`. */
bool triggers_parse(const OptionList *texts, Triggers *triggers, Writer *error);

Interests triggers_interests(const Triggers *triggers);

/* Returns what happened, for the caller to free, or NULL once the process has ended. For the first `cool_down`
 * nanoseconds levels and signals do not count. `*event` is EVENT_NONE for a level or an interval. */
char *triggers_await(const Triggers *triggers, Tracer *tracer, uint64_t cool_down, Event *event);
