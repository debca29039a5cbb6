/* Watches a process for the exceptions of `dump --on exception`. */
#pragma once

#include "dump/triggers.h"

typedef struct ThrowWatch ThrowWatch;

/* On the tracer's thread. `*begun` is NULL if there are no types; the other functions then do nothing. It must be ended
 * even after an error. */
Error *throw_watch_begin(Tracer *tracer, const OptionList *types, ThrowWatch **begun);
void throw_watch_end(ThrowWatch *watch, Tracer *tracer);

/* For triggers_await; NULL without a watch. */
const EventSource *throw_watch_source(ThrowWatch *watch);

/* Of the latest event, or NULL. */
const char *throw_watch_type(const ThrowWatch *watch);

/* For a DumpRequest. */
void throw_watch_hide(void *watch, bool is_hidden);
