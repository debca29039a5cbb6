/* Finds what a mini dump must keep of a .NET process, by naming its stacks once and noting what that reads. */
#pragma once

#include "dump/regions.h"

typedef struct ManagedMini ManagedMini;

/* Call it before the stop, as starting the DAC takes a while. NULL if the process has no runtime that can be read. */
ManagedMini *managed_mini_prepare(Tracer *tracer);

/* For CLEANUP. */
void managed_mini_destroy(ManagedMini **mini);

/* For DumpRequest.want_more. */
void managed_mini_want(void *context, RangeList *wanted);
