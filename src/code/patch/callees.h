/* What well-known functions do with a string that they are given. */
#pragma once

#include "code/patch/trail.h"

typedef enum {
    TAKES_UNKNOWN,
    TAKES_TEXT,   /* it reads up to the NUL */
    TAKES_LINE,   /* and adds a newline */
    TAKES_LENGTH, /* it reads as much as it is told, and has room for any amount */
    TAKES_BLOCK,  /* the same, but the count is that of another buffer too */
    TAKES_COPY,   /* it copies the text into a buffer whose size is not known */
} Taking;

typedef struct {
    char *name; /* never NULL: "its caller" of a return, or "the call at 0x401136" */
    Taking taking;
    uint32_t lengths; /* the registers in which the length may be */
} Callee;

/* Of a step that leaves the function, when these registers hold the string. */
Callee callee_of(const Scene *scene, const Course *course, size_t place, uint32_t holders);
void callee_deinit(Callee *callee);
