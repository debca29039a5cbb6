/* The types of exceptions that are being thrown. */
#pragma once

#include "dotnet/exceptions.h"

typedef struct {
    TextList names; /* of its type, and then of the bases; empty if it is not known */
    bool is_managed;
} Thrown;

Thrown thrown_by_type_info(const Target *target, Address type_info);

/* For both the runtime must be ready. */
Thrown thrown_by_dispatcher(Runtime *runtime, Address argument);
Thrown thrown_by_thread(Runtime *runtime, int inner_tid);

void thrown_deinit(Thrown *thrown);

/* `wanted` is a name, with or without its namespaces; or "*"; or "clr" for any of .NET's, or "eh" for any of C++'s. */
bool thrown_is(const Thrown *thrown, const char *wanted);
