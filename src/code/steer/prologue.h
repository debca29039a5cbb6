/* Where to stop in a function so that its arguments can be read. Code without optimization first has to store them. */
#pragma once

#include "stacks/scene.h"

/* Gives the address itself unless it is the entry of such a function. dotnet/method_code.h has the same for .NET. */
Address past_native_prologue(const Scene *scene, Address entry);
