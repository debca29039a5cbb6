/* Waits for a reason to dump. Levels are read from /proc; only a crash, an exit, a signal or an exception needs the
 * process traced.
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
    uint64_t every;        /* in nanoseconds */
    uint64_t signals;      /* as in Interests */
    OptionList exceptions; /* their types; "*" is any */
    bool crash;
    bool exit;
} Triggers;

/* Reads the values of --on. Returns false with a message in `error`. */
bool triggers_parse(const OptionList *texts, Triggers *triggers, Writer *error);

Interests triggers_interests(const Triggers *triggers);

/* Stands in for tracer_next, and gives EVENT_BREAKPOINT for an exception of one of the types. */
typedef struct {
    Event (*next)(void *context, Tracer *tracer, uint64_t timeout);
    void *context;
} EventSource;

/* Returns what happened, for the caller to free, or NULL once the process has ended. For the first `cool_down`
 * nanoseconds levels, signals and exceptions do not count. `*event` is EVENT_NONE for a level or an interval. `source`
 * may be NULL. */
char *triggers_await(const Triggers *triggers, Tracer *tracer, const EventSource *source, uint64_t cool_down,
                     Event *event);
