/* The agent's tables in another process, or in its core. */
#pragma once

#include "census/view.h"
#include "target/target.h"

typedef struct GuardedHeap GuardedHeap;

/* Leaves `*heap` NULL, without an error, if the target has no agent. The crash reporter counts as one, and has no
 * zones. The target must outlive the heap, which must be closed even after an error. */
Error *guarded_heap_find(const Target *target, GuardedHeap **heap);

/* The same, but anything less than an agent that records blocks is an error. If the target is `inquest run` itself, it
 * is replaced by the program that that runs. */
Error *guarded_heap_open(Target **target, GuardedHeap **heap);

/* For CLEANUP. */
void guarded_heap_close(GuardedHeap **heap);

const Target *guarded_heap_target(const GuardedHeap *heap);

/* As it was when the heap was found. */
const Directory *guarded_heap_directory(const GuardedHeap *heap);

/* Holds until the heap is closed. */
const HeapView *guarded_heap_view(const GuardedHeap *heap);

/* The error for a view that could not be read. */
Error *guarded_heap_unreadable(const GuardedHeap *heap);

/* Where the agent's own memory holds what is the program's, for a thread with this stack pointer: the frames on the
 * agent's alternate stack, or on any of them while a crash is being reported from the agent's `image`. Perhaps empty.
 */
Range guarded_heap_borrowed_stack(const GuardedHeap *heap, Range image, Address sp);
