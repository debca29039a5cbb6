/* The P/Invoke that a thread is in, or is binding, from the record that the runtime has pushed for it. */
#pragma once

#include "dotnet/loader.h"

/* All zeros is none. */
typedef struct {
    LoadedModule *module;
    Token import;
    const char *entry;
    Address record;
} Transition;

Transition transition_of(Runtime *runtime, int inner_tid);

/* The part of the thread's stack above the native frames of a call. Empty if it is not known. */
Range transition_caller_stack(Runtime *runtime, const Transition *call, Address return_address);
