/* Waits for a reason to dump, by looking at /proc. The process is not touched. */
#pragma once

#include "layout/option_parser.h"
#include "target/target.h"

/* 0 is off. */
typedef struct {
    uint64_t cpu; /* in percent of one processor */
    uint64_t rss; /* in bytes, or a PERCENTAGE */
    uint64_t threads;
    uint64_t descriptors;
    uint64_t every; /* in nanoseconds */
} Triggers;

/* Reads the values of --on. Returns false with a message in `error`. */
bool triggers_parse(const OptionList *texts, Triggers *triggers, Writer *error);

/* Returns what happened, for the caller to free, or NULL once the process has ended. For the first `cool_down`
 * nanoseconds only `every` counts. */
char *triggers_await(const Triggers *triggers, const Target *target, uint64_t cool_down);
