/* The forms that a string takes in a process: C's bytes, or an object of .NET. */
#pragma once

#include "code/literals.h"
#include "code/patch/ledger.h"
#include "code/patch/trail.h"

typedef struct {
    Runtime *runtime; /* NULL for C */
    char *text;
    void *characters;
    size_t length; /* in characters */
    size_t unit;   /* the bytes of one */
} Phrase;

/* It must be deinitialized even after an error. */
Error *phrase_of(Runtime *runtime, const char *text, size_t size, Phrase *phrase);
void phrase_deinit(Phrase *phrase);

/* An instruction that gives the address of a string. */
typedef struct {
    size_t place; /* in the course */
    Reference reference;
    Address string;
    bool is_indirect; /* it loads a handle to the string from a cell, as .NET's precompiled code does */
} Citation;

typedef VECTOR(Citation) CitationList;

/* Those among a function's literals that have the whole text. The caller frees the items. */
CitationList phrase_citations(const Phrase *phrase, const MentionList *literals, const Course *course);

/* The first step that has some of the characters in an immediate, or loads them as a constant; or NOT_INDEXED. */
size_t phrase_built_in(const Phrase *phrase, const Scene *scene, const Course *course);

/* Puts it into the process for good, with zeros up to `least_length`, so that code which still has the old length reads
 * nothing else. `address` gets what the citation is to refer to. */
Error *phrase_store(const Phrase *phrase, size_t least_length, PatchLedger *ledger, Address near,
                    const Citation *citation, Address *address);
