/* The stacks that glibc has made for threads, found without its debugging information. */
#pragma once

#include "stacks/subject.h"

typedef VECTOR(Range) StackRanges;

/* From the bottom of the thread's stack, with any guard, up to its descriptor. Empty for the main thread, and wherever
 * no descriptor is at the thread pointer. Its static thread-local storage is at the top of that range. */
Range thread_stack_of(const Target *target, Address thread_pointer);

/* The same for a stack that ends at this address, whether its thread still runs or glibc keeps it for the next one. */
Range thread_stack_ending_at(const Target *target, Pagemap *pagemap, Address end);

/* The same for the lowest stack that ends in the range, if that is near its start. */
Range thread_stack_first_in(const Target *target, Pagemap *pagemap, Range range);

/* The stacks whose threads have finished or were left behind by a fork. One without a guard does not count: it may be
 * the program's, and used again. The caller frees the items. */
StackRanges finished_stacks(const Subject *subject);

/* All zeros if they are not known. */
typedef struct {
    Range stack;
    Range guard;   /* just below it; it may be empty */
    Address floor; /* as far down as it can be used; 0 if that is not known */
    bool grows;    /* it is the main thread's */
} StackBounds;

StackBounds stack_bounds_of(const Subject *subject, const SubjectThread *thread);
