/* The processes that a target starts while it has breakpoints. They inherit those, so each is held at its start. */
#pragma once

#include "target/stop.h"

typedef void ChildCleaner(void *context, const Target *child);

/* Has each that is held cleaned, and lets it go. The child of vfork has its parent's memory until it starts a program,
 * so that is awaited. Returns 0, or the thread whose child takes too long; that thread then runs. */
int offspring_release(Stop *stop, ChildCleaner *clean, void *context);

/* The same for the child of the latest event, if its parent is gone. */
void offspring_release_orphan(Tracer *tracer, ChildCleaner *clean, void *context);
