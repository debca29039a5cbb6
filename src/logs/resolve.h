/* Turns a frame of a log into functions and lines. What the log itself says of the frame (a name, the size of a
 * mapping) is checked against any file that is known by name alone. */
#pragma once

#include "logs/item.h"
#include "logs/signal_return_x86_64.h"
#include "symbols/ecma/managed.h"

typedef struct {
    Symbolizer *native;
    ManagedSymbolizer *managed;
} Resolver;

typedef struct {
    const LogItem *item;
    const LoggedModule *module; /* the item's own, or a row of the table; NULL if that is lost */
    Form form;                  /* of the report */
    SignalReturn *interrupted;  /* for backtraces: what the frame before was, and then what this one is */
} Reference;

Resolver resolver_create(const OptionList *folders);
void resolver_destroy(Resolver *resolver);

/* Fills the empty list `frames`, innermost first. If that says no more than the log, it returns false, and the one
 * frame is what the log says. */
bool resolve_frame(Resolver *resolver, Reference reference, FrameList *frames, TextList *notes);
