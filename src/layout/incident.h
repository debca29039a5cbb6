/* The facts of one error, without its stacks, and the words for them. */
#pragma once

#include "base/writer.h"
#include "layout/problem.h"

typedef enum {
    KIND_HEAP_OVERFLOW,
    KIND_HEAP_UNDERFLOW,
    KIND_USE_AFTER_FREE,
    KIND_DOUBLE_FREE,
    KIND_INVALID_FREE,
    KIND_MISMATCHED_FREE,
    KIND_INVALID_ACCESS,
    KIND_CRASH,
    KIND_LEAK,
    KIND_OUT_OF_MEMORY,
    KIND_STACK_OVERFLOW,
    KIND_UNHANDLED_EXCEPTION, /* of .NET; whoever can ask the runtime makes this of a crash */
    KIND_DEADLOCK,            /* from here on, those of --check */
    KIND_LOCK_ORDER,
    KIND_LOCK_MISUSE,
    KIND_FD_MISUSE,
    KIND_FD_LEAK,
    KIND_USE_AFTER_UNLOAD,
    KIND_UNSAFE_UNLOAD,
    KIND_DUPLICATE_LIBRARY,
    KIND_LOAD_FAILURE,
    KIND_PINVOKE_MISMATCH,
    KIND_MARSHAL_MISUSE,
    KIND_END_OF_RECORDED, /* no kind: the rest are found only from outside, and no record has them */
    KIND_ORPHANED_LOCK,
    KIND_CONTENTION,
    KIND_HEAP_CORRUPTION,
    KIND_FRAGMENTATION,
    KIND_LIMIT,
    KIND_GROWTH,
    KIND_HANDLE_LEAK,
    KIND_ASSEMBLY_LEAK,
    KIND_BLOCKED_FINALIZER,
    KIND_STARVATION,
    KIND_ASYNC_HANG,
    KIND_STALL,
    KIND_COUNT,
} Kind;

typedef enum { ACCESS_UNKNOWN, ACCESS_READ, ACCESS_WRITE, ACCESS_CALL, ACCESS_FREE } Access;

/* How the error came to light. From NOTICED_AT_FREE on, only its damage was seen, some time after it was done. */
typedef enum {
    NOTICED_AT_INSTRUCTION,
    NOTICED_IN_CALL,
    NOTICED_BY_POISON,
    NOTICED_AT_FREE,
    NOTICED_AT_REUSE,
    NOTICED_AT_EXIT,
    NOTICED_AT_CRASH,
} Noticed;

/* Which functions may release a block. */
typedef enum { FAMILY_MALLOC, FAMILY_NEW, FAMILY_NEW_ARRAY } Family;

/* Where an address outside every block lies. */
typedef enum { AREA_UNKNOWN, AREA_STACK, AREA_STATIC, AREA_HEAP } Area;

typedef enum { PLACEMENT_PACKED, PLACEMENT_PAGED } Placement;

typedef struct {
    Address address; /* 0: there is no block */
    uint64_t size;
    uint32_t site; /* 0: unknown */
    Placement placement;
    Family family;
    bool freed;
} BlockFacts;

typedef enum {
    LEAK_DIRECT,
    LEAK_INDIRECT,
    LEAK_REACHABLE,
    LEAK_UNJUDGED, /* in use; nobody has looked for pointers to it */
    LEAK_CLASS_COUNT
} LeakClass;

typedef enum { SOURCE_HEAP, SOURCE_MAPPED, SOURCE_POOL, SOURCE_COUNT } Source;

typedef struct {
    LeakClass leak_class;
    uint64_t bytes;
    uint64_t blocks;
    bool uniform; /* the blocks are all of one size */
    Source source;
} LeakFacts;

typedef struct {
    Kind kind;
    Problem problem;
    Access access;
    Noticed noticed;
    Address address; /* the first bad byte, the pointer that was freed, or the poison that was followed */
    bool has_address;
    uint64_t length; /* of the whole range of a call, or of the damage; 0: unknown */
    BlockFacts block;
    BlockFacts neighbour; /* a block whose underflow would have left the same damage */
    Area area;
    Family released_as;
    uint64_t declared_size; /* what a sized delete claimed, if that was the mismatch */
    int signal;
    LeakFacts leak; /* for out of memory, only the bytes that are in use; for descriptors, only their count */
} Incident;

typedef struct {
    Kind kind;
    const char *verb;
    const char *advice;
} ProblemFacts;

extern const ProblemFacts problem_facts[];

/* The names that JSON uses, indexed by value. Each list ends with NULL; the kinds go on after theirs. */
extern const char *const kind_names[];
extern const char *const problem_names[];
extern const char *const access_names[];
extern const char *const noticed_names[];
extern const char *const family_names[];
extern const char *const area_names[];
extern const char *const placement_names[];
extern const char *const leak_class_names[];
extern const char *const source_names[];

static inline bool leak_is_lost(const LeakFacts *leak)
{
    return leak->leak_class < LEAK_REACHABLE;
}

static inline bool kind_is_crash(Kind kind)
{
    return kind == KIND_CRASH || kind == KIND_STACK_OVERFLOW || kind == KIND_UNHANDLED_EXCEPTION;
}

static inline bool kind_is_heap_error(Kind kind)
{
    return kind <= KIND_INVALID_ACCESS || kind == KIND_OUT_OF_MEMORY;
}

static inline bool kind_is_of_check(Kind kind)
{
    return kind >= KIND_DEADLOCK && kind < KIND_END_OF_RECORDED;
}

/* These are told together at the end, and fail a run only with --leaks=fail. */
static inline bool kind_is_leak(Kind kind)
{
    return kind == KIND_LEAK || kind == KIND_FD_LEAK;
}

static inline bool kind_is_note(Kind kind)
{
    return kind == KIND_LOAD_FAILURE;
}

static inline bool kind_fails_run(Kind kind)
{
    return kind_is_heap_error(kind) || (kind_is_of_check(kind) && !kind_is_leak(kind) && !kind_is_note(kind));
}

/* Its evidence is the steps, of which the access stack is one. */
static inline bool incident_is_cycle(const Incident *incident)
{
    return incident->problem == PROBLEM_LOCK_CYCLE || incident->problem == PROBLEM_DEADLOCK;
}

static inline bool incident_seen_late(const Incident *incident)
{
    return incident->noticed >= NOTICED_AT_FREE;
}

/* Whether the error ends its process. There is no way on from following poison, or into code that is gone. */
static inline bool incident_is_fatal(const Incident *incident, bool keep_going)
{
    if (kind_is_of_check(incident->kind))
        return incident->problem == PROBLEM_USE_AFTER_UNLOAD;
    bool stuck = incident->noticed == NOTICED_BY_POISON && incident->access != ACCESS_FREE;
    return incident->kind != KIND_MISMATCHED_FREE && incident->kind != KIND_LEAK &&
           (!keep_going || stuck || kind_is_crash(incident->kind) || incident->kind == KIND_OUT_OF_MEMORY);
}

/* The bad address from the start of the block. False without a block, and for poison, which does not tell. */
bool incident_offset(const Incident *incident, int64_t *offset);

/* "SIGSEGV", or "signal 40". */
void signal_name(Writer *writer, int number);

/* The word that a report begins with: the kind, except that reachable blocks are not called a leak. */
const char *incident_title(const Incident *incident);

/* What happened, in one sentence, without the kind. For an exception, or a finding of --check, the record's message
 * completes it. */
void incident_verdict(Writer *writer, const Incident *incident);

/* The options, beside --focus, that a paged block needs to stop this error at its instruction. Each follows a space. */
const char *incident_guard_options(const Incident *incident);

/* `sum` may be empty. */
void leak_facts_add(LeakFacts *sum, const LeakFacts *more);

/* The order of a report: leaks before reachable blocks, and the largest first. */
int leak_facts_compare(const LeakFacts *a, const LeakFacts *b);

/* One sentence about the totals of each class. */
void leak_totals_write(Writer *writer, const LeakFacts totals[LEAK_CLASS_COUNT]);

/* The same for the totals of each source. */
void source_totals_write(Writer *writer, const LeakFacts totals[SOURCE_COUNT]);

/* "1,900 bytes in 100 blocks", or mappings, or pool blocks. */
void leak_amount_write(Writer *writer, const LeakFacts *facts);
