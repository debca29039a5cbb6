/* What only the managed heap can tell. Its labels are method tables, and its areas are in step with its regions. */
#pragma once

#include "dotnet/gc.h"
#include "heap/provider.h"

#define HEAP_IN_FLUX \
    "the managed heap is in flux: it was caught in a garbage collection, so objects may be missing or counted twice"

/* Kinds of roots, beside "stack". */
#define ROOT_STATIC "static"
#define ROOT_THREAD_STATIC "thread static"
#define ROOT_HANDLE "handle"
#define ROOT_FINALIZER "finalizer queue"

/* NULL for any other heap. */
const GcLayout *managed_layout(const HeapProvider *provider);

/* The places where the walk met something else than an object or zeros, but that may be in flux. Returns how many. */
size_t managed_doubts(const HeapProvider *provider, const HeapDamage **doubts);

/* The word before an object, with its lock or hash. It is quick in order of address. */
uint32_t managed_header(HeapProvider *provider, Address object);
