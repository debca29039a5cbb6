/* Exception objects, and the threads that have thrown them. */
#pragma once

#include "dotnet/objects.h"

typedef VECTOR(Instance) InstanceList;

/* From .NET 9 on every exception passes through this method, whose second argument describes it. */
#define DISPATCHER_MODULE "System.Private.CoreLib.dll"
#define DISPATCHER "System.Runtime.EH.DispatchEx"
enum { FIRST_WITH_DISPATCHER = 9 };

Instance dispatched_exception(Runtime *runtime, Address argument);

/* The one that it is throwing, or else the last one that it threw, if the runtime still keeps it. */
Instance thread_exception(Runtime *runtime, const ManagedThread *thread);

/* Those whose handlers it was in at the time, the latest first. The caller frees the items. */
InstanceList thread_nested_exceptions(Runtime *runtime, const ManagedThread *thread);

/* Its inner exception, or all of an AggregateException's. The caller frees the items. */
InstanceList exception_causes(Runtime *runtime, Instance exception);

/* The same, and theirs in turn, the innermost last; only the first few. */
InstanceList exception_all_causes(Runtime *runtime, Instance exception);

/* "TYPE: MESSAGE". The caller frees it. */
char *exception_describe(Runtime *runtime, Instance exception);

/* Of a field such as "_message", or NULL. The caller frees it. */
char *exception_text(Runtime *runtime, Instance exception, const char *field);

/* A frame that an exception has passed through. */
typedef struct {
    Address pc;
    Address sp;
    Address method;
    uint32_t flags;
} ThrownFrame;

/* From the throw outwards; empty if it was never thrown. The caller frees the items. */
typedef VECTOR(ThrownFrame) ThrownFrames;
ThrownFrames exception_frames(Runtime *runtime, Instance exception);
