/* A value, read and put into words, down to its members and elements. Pointers are not followed, and references only at
 * the top, so it has no cycles. It lasts until the evaluator's question ends. */
#pragma once

#include "values/datum.h"

enum { MAX_SHOWN_ELEMENTS = 200, MAX_SHOWN_DEPTH = 20, MAX_SHOWN_VALUES = 10000 };

typedef struct {
    bool in_hex;
    bool is_raw; /* containers show their fields */
} PortraitStyle;

typedef struct Portrait {
    const char *name; /* of a field or base; NULL for an element or an anonymous member */
    bool is_base;
    Datum datum;
    const char *text;    /* of a value without parts */
    const char *unknown; /* or why there is none */
    bool is_sequence;    /* its parts are elements */
    bool is_container;
    uint64_t length;  /* of a sequence or a string */
    uint64_t omitted; /* how many parts are left out */
    struct Portrait *parts;
    size_t count;
} Portrait;

Portrait portrait_of(Evaluator *evaluator, Datum datum, PortraitStyle style);

static inline bool portrait_has_parts(const Portrait *portrait)
{
    return !portrait->text && !portrait->unknown;
}

/* As in gdb: {x = 1, name = "a"}. With a `width`, what is longer is broken into indented lines. The caller frees it. */
char *portrait_text(const Portrait *portrait, size_t width);
