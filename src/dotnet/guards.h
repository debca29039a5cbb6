/* Tells from a method's IL whether it uses a SemaphoreSlim as a lock. The object alone cannot: a lock that is taken
 * looks just like a signal that has not come. */
#pragma once

#include "dotnet/types.h"

/* Whether it both waits on and releases the semaphore in one field. */
bool code_uses_guard(Runtime *runtime, Address pc);
bool state_machine_uses_guard(Runtime *runtime, const ManagedType *machine);
