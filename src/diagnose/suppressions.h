/* Suppressions, as Valgrind and the sanitizers write them. One file may hold both kinds. */
#pragma once

#include "base/error.h"
#include "model/finding.h"

typedef enum {
    PATTERN_FUNCTION, /* Valgrind's: whole names, with * and ? */
    PATTERN_OBJECT,
    PATTERN_SOURCE,
    PATTERN_ANY_FRAMES,
    PATTERN_ANYWHERE, /* a sanitizer's: part of a function, file or module of any frame */
    PATTERN_INNERMOST,
} PatternType;

typedef struct {
    PatternType type;
    char *text;
    uint64_t line; /* of a source file; 0: any */
} FramePattern;

typedef struct {
    unsigned kinds; /* a bit for each Kind */
    unsigned leak_classes;
    VECTOR(FramePattern) frames;
} Suppression;

typedef VECTOR(Suppression) Suppressions;

/* Adds those of a file. An error names the file and line. */
Error *suppressions_read(Suppressions *suppressions, const char *path);
void suppressions_deinit(Suppressions *suppressions);

bool suppressions_match(const Suppressions *suppressions, const Finding *finding);
