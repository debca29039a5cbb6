/* The guarded heap of another process. */
#pragma once

#include "census/view.h"
#include "target/target.h"

typedef struct GuardedHeap GuardedHeap;

/* Finds the agent in the process, or in the program that it runs if it is `inquest run` itself. */
Error *guarded_heap_open(int pid, GuardedHeap **heap);

/* For CLEANUP. */
void guarded_heap_close(GuardedHeap **heap);

const Target *guarded_heap_target(const GuardedHeap *heap);

/* Holds until the heap is closed. */
const HeapView *guarded_heap_view(const GuardedHeap *heap);

/* The error for a view that could not be read. */
Error *guarded_heap_unreadable(const GuardedHeap *heap);
