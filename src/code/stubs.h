/* The short pieces of code that only pass a call on. */
#pragma once

#include "stacks/scene.h"

/* All zeros if the code is no stub. */
typedef struct {
    Address slot;     /* that it jumps through */
    Address target;   /* where it jumps */
    Address argument; /* that it hands to its target: .NET's stubs give a method's descriptor so */
} Stub;

Stub stub_at(const Scene *scene, Address address);
