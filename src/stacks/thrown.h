/* The stack traces of .NET's exceptions. */
#pragma once

#include "dotnet/exceptions.h"
#include "stacks/subject.h"

/* From the throw outwards. It is not `present` if the exception was never thrown. */
CallStack thrown_stack(Subject *subject, Instance exception);

/* The same, raw. The caller frees the frames. */
Unwound thrown_frames(const Scene *scene, Instance exception);
