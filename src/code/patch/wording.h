/* The forms that a string takes in a process: C's bytes, or an object of .NET. */
#pragma once

#include "code/patch/ledger.h"
#include "code/patch/trail.h"

typedef struct {
    Runtime *runtime; /* NULL for C */
    void *characters;
    size_t length; /* in characters */
    size_t unit;   /* the bytes of one */
} Wording;

/* It must be deinitialized even after an error. */
Error *wording_of(Runtime *runtime, const char *text, size_t size, Wording *wording);
void wording_deinit(Wording *wording);

/* An instruction that leads to a string. */
typedef struct {
    size_t place; /* in the course */
    const Reference *reference;
    Address string;
    unsigned hops; /* how many pointers lie between the reference and the string */
} Mention;

typedef VECTOR(Mention) MentionList;

/* Of the whole text as a constant. The caller frees the items. */
MentionList wording_mentions(const Wording *wording, const Scene *scene, const Course *course);

/* The first step that has some of the characters in an immediate, or loads them as a constant; or NOT_INDEXED. */
size_t wording_built_in(const Wording *wording, const Scene *scene, const Course *course);

/* Puts it into the process for good, with zeros up to `least_length`, so that code which still has the old length reads
 * nothing else. `address` gets what the mention is to refer to. */
Error *wording_store(const Wording *wording, size_t least_length, PatchLedger *ledger, const Course *course,
                     const Mention *mention, Address *address);
