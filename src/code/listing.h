/* A function's instructions as people read them: with names for addresses, and with source lines and IL. */
#pragma once

#include "code/referent.h"

typedef struct {
    char *text;
    char *comment; /* or NULL */
    char *value;   /* the part of that which is a string or a constant, or NULL */
    uint64_t hash; /* equal for instructions that differ only in where things were placed */
} Wording;

Wording wording_of(Namer *namer, const Step *step);
void wording_deinit(Wording *wording);

/* Set the first two, and the rest to zero. */
typedef struct {
    Subject *subject;
    const Function *function;
    RecordStack *scratch;
    CallStack place;  /* innermost first; empty before the first instruction */
    bool is_new_line; /* the last instruction has another line than the one before it */
    TextList il;      /* the IL that starts with the last instruction */
    VECTOR(uint32_t) il_starts;
    uint32_t il_offset;
} SourceWalk;

/* Call it for the instructions of `body` in their order. */
void source_walk_to(SourceWalk *walk, const Body *body, const Step *step);
void source_walk_deinit(SourceWalk *walk);

/* "parse.c:12 (inlined next_token)  text of the line"; NULL if no line is known. The caller frees it. */
char *source_walk_line(const SourceWalk *walk);
