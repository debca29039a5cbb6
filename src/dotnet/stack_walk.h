/* What only the DAC's own walk of a stack can tell. The target must stand still, and the runtime be ready. */
#pragma once

#include "dotnet/objects.h"

typedef struct {
    Range stack;
    int inner_tid;
} ThreadStack;

/* Of the managed threads. The caller frees the items. */
typedef VECTOR(ThreadStack) ThreadStacks;
ThreadStacks runtime_stacks(Runtime *runtime);

/* Gives the innermost managed frame above `last`, which could not be unwound, from the records that the runtime leaves
 * where it calls native code. `first` has the thread's own registers. */
bool find_managed_frame(Runtime *runtime, int inner_tid, const Registers *first, Address last, Registers *found);

typedef struct {
    bool is_argument;
    uint32_t index; /* among the arguments, or the locals */
    char *name;     /* of an argument, or NULL */
    char *type;     /* or NULL */
    Place place;    /* zeros if it is not known */
} ManagedVariable;

typedef VECTOR(ManagedVariable) ManagedVariables;

/* Of the frame with these registers, whose pc is a return address unless it is `exact`. False if the DAC cannot tell.
 */
bool frame_variables(Runtime *runtime, int inner_tid, const Registers *registers, bool exact,
                     ManagedVariables *variables);
void managed_variables_deinit(ManagedVariables *variables);
