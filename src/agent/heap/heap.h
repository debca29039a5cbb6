/* The guarded heap, as the rest of the agent uses it. layout/heap.h has its structure.
 * A failed allocation returns NULL and sets errno; nothing else touches errno. */
#pragma once

#include <signal.h>

#include "layout/incident.h"
#include "layout/stack.h"

#define ANY_SIZE SIZE_MAX

void heap_init(void);
void heap_after_fork(void);
void heap_thread_exit(void);

/* Adds the blocks that have not been counted yet to the launcher's totals. */
void heap_publish_counts(void);

void *heap_allocate(size_t size, Family family, Stack *stack);
void *heap_allocate_zeroed(size_t size, Stack *stack);

/* `alignment` is a power of two, or 0 for the usual. */
void *heap_allocate_aligned(size_t size, size_t alignment, Family family, Stack *stack);

/* `pointer` is not NULL. `declared_size` is what a sized delete claims, or ANY_SIZE. */
void heap_release(void *pointer, Family family, size_t declared_size, Stack *stack);

/* `pointer` is not NULL and `size` is not 0. */
void *heap_resize(void *pointer, size_t size, size_t alignment, Stack *stack);

/* The size that was asked for: the next byte is a canary's. */
size_t heap_usable_size(void *pointer);

/* Whether the address is in the heap's part of the address space. */
bool heap_owns(const void *pointer);

/* Sets SLOT_WATCHED or SLOT_HOST on the block that holds this address, if one does. */
void heap_flag(const void *pointer, uint64_t flag);

typedef struct {
    size_t live_bytes;
    size_t mapped_bytes;
} HeapTotals;

HeapTotals heap_totals(void);

/* Gives empty spans back to the kernel. Returns whether there were any. */
bool heap_trim(void);

/* Checks every canary and all poison, while other threads run. Returns whether the process must end. */
bool heap_sweep(Noticed noticed, const ucontext_t *context);

/* Reports that a call touches `length` bytes from `start`, of which only `room` are allowed; see room.h. A length of 0
 * is an unknown one. */
COLD void heap_report_range(const void *start, size_t length, size_t room, Access access);

bool heap_claim_fault(int number, const siginfo_t *info, ucontext_t *context);
void heap_before_crash(const ucontext_t *context);
