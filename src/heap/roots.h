/* Where the roots of a heap are, if any word may be a pointer. The rules are those of mark/roots.h. */
#pragma once

#include "heap/provider.h"

typedef enum { ROOT_GLOBAL, ROOT_THREAD_LOCAL, ROOT_STACK, ROOT_MAPPING, ROOT_REGISTER, ROOT_KERNEL } RootKind;

typedef struct {
    Range range;
    RootKind kind;
    int tid;             /* or 0 */
    Address instruction; /* that a stack's frame is at, or 0 */
} RootArea;

/* A root that is in no memory. */
typedef struct {
    uint64_t value;
    RootKind kind;
    int tid;
    const char *name;
} RootWord;

typedef struct {
    VECTOR(RootArea) areas; /* in order of address */
    VECTOR(RootWord) words;
} RootPlaces;

/* The subject must be still. This reads no symbols. */
void root_places_find(RootPlaces *places, Subject *subject, const HeapProvider *provider);
void root_places_deinit(RootPlaces *places);

/* The mappings as mark/roots.h needs them. The caller frees the items, whose paths are those of `all`. */
MappingList root_mappings(const Target *target, const MappingList *all);

/* A static note on the roots that a core may lack, or NULL. */
const char *roots_lacking(const Target *target);

/* The root that a slot of the area belongs to: a variable, or else all of the area. Its name is the caller's, and
 * `span` tells which other slots are its own too. */
HeapRoot root_at(const Scene *scene, const RootArea *area, Address slot, Range *span);

const char *root_kind_name(RootKind kind);
