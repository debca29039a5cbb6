/* A ring of threads, each of which holds a lock and wants the next one's. */
#pragma once

#include "agent/checks/locks/marks.h"

enum { SHOWN_STEPS = 64 };

typedef struct {
    Address held;   /* 0: what is awaited of this thread is its end */
    Address wanted; /* 0: it waits for the end of the next one */
    StackId held_stack : STACK_ID_BITS;
    uint32_t held_mode : 2;
    StackId stack : STACK_ID_BITS;
    uint32_t wanted_mode : 2;
    uint32_t thread;
} Step;

typedef struct {
    size_t length;
    uint64_t identity;
    Step steps[SHOWN_STEPS];
} Cycle;

/* Steps are added against the direction of waiting: each wants what the one before it holds. */
void cycle_add(Cycle *cycle, const Hold *held, const Hold *wanted, uint32_t thread);

/* For PROBLEM_LOCK_CYCLE or PROBLEM_DEADLOCK. The first step is the calling thread's. */
void cycle_report(const Cycle *cycle, Problem problem);
