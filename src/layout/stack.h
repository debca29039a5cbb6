/* How the agent stores stacks: each distinct one once, in one growing array, named by its place there. */
#pragma once

#include <stdatomic.h>

#include "base/compiler.h"
#include "layout/checked_functions.h"

/* The allocator's entry points: name in the code, and name in a report. */
#define ALLOCATOR_FUNCTIONS(X)               \
    X(API_MALLOC, "malloc")                  \
    X(API_CALLOC, "calloc")                  \
    X(API_REALLOC, "realloc")                \
    X(API_REALLOCARRAY, "reallocarray")      \
    X(API_MEMALIGN, "memalign")              \
    X(API_POSIX_MEMALIGN, "posix_memalign")  \
    X(API_ALIGNED_ALLOC, "aligned_alloc")    \
    X(API_VALLOC, "valloc")                  \
    X(API_PVALLOC, "pvalloc")                \
    X(API_STRDUP, "strdup")                  \
    X(API_STRNDUP, "strndup")                \
    X(API_WCSDUP, "wcsdup")                  \
    X(API_FREE, "free")                      \
    X(API_NEW, "operator new")               \
    X(API_NEW_ARRAY, "operator new[]")       \
    X(API_DELETE, "operator delete")         \
    X(API_DELETE_ARRAY, "operator delete[]") \
    X(API_MALLOCX, "mallocx")                \
    X(API_RALLOCX, "rallocx")                \
    X(API_DALLOCX, "dallocx")                \
    X(API_SDALLOCX, "sdallocx")              \
    X(API_MMAP, "mmap")                      \
    X(API_MREMAP, "mremap")                  \
    X(API_MPROTECT, "mprotect")              \
    X(API_POOL, "INQUEST_POOL_ALLOC")

#define AS_ENUMERATOR(id, name) id,
#define AS_API(name) API_##name,
typedef enum { ALLOCATOR_FUNCTIONS(AS_ENUMERATOR) CHECKED_FUNCTIONS(AS_API) API_COUNT } Api;
#undef AS_API
#undef AS_ENUMERATOR

/* A stack's place in the array, in units. Stack 0 has no frames and stands for one that could not be stored. */
typedef uint32_t StackId;

enum { STACK_UNIT = 64, STACK_ID_BITS = 24 };

/* Marks a pc that is the instruction itself, not a return address. */
#define PC_EXACT ((Address)1 << 63)

/* An address within the instruction that the frame is at. */
ALWAYS_INLINE Address pc_instruction(Address pc)
{
    return pc & PC_EXACT ? pc & ~PC_EXACT : pc - 1;
}

/* Followed by `count` pcs, as many unwinding rules, and as many 16-bit module numbers. */
typedef struct {
    StackId id;
    StackId next; /* in its hash bucket */
    uint32_t hash;
    _Atomic uint32_t site; /* a number in the table of sites; 0 until a block is allocated here */
    uint16_t count;
    uint16_t depth;       /* `count`, or one less if the last pc turned out to be no frame */
    uint8_t api;          /* Api */
    uint8_t end;          /* StackEnd */
    _Atomic bool settled; /* its site has no claim on guard pages */
    uint8_t is_plain;     /* no frame needs bp, so each rule has been replaced by the sum of those up to it */
    Address pcs[];
} Stack;

ALWAYS_INLINE const uint32_t *stack_rules(const Stack *stack)
{
    return (const uint32_t *)(stack->pcs + stack->count);
}

ALWAYS_INLINE const uint16_t *stack_modules(const Stack *stack)
{
    return (const uint16_t *)(stack_rules(stack) + stack->count);
}

ALWAYS_INLINE size_t stack_bytes(size_t count)
{
    return align_up(sizeof(Stack) + count * (sizeof(Address) + sizeof(uint32_t) + sizeof(uint16_t)), STACK_UNIT);
}
