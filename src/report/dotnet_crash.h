/* A crash's managed frames in the compact form of .NET's own crash reports, which `inquest symbolize` reads. */
#pragma once

#include "report/text.h"

/* Writes nothing unless the stack has managed frames. */
void text_write_dotnet_crash(TextOutput out, const CallStack *stack);
