/* The unwind data of managed code, which is in the format of Windows on every system. */
#pragma once

#include "dotnet/runtime.h"
#include "unwind/cfi.h"

/* A method's main body or one of its handlers, each of which has a frame of its own. */
typedef struct {
    Range code;
    Address unwind_info;
} MethodPart;

typedef VECTOR(MethodPart) MethodParts;

/* Of a method that the JIT has compiled, and of one in a ReadyToRun image. Empty if the data do not fit `code`. The
 * caller frees the items. */
MethodParts parts_of_compiled(Runtime *runtime, Range code, Address method);
MethodParts parts_of_precompiled(Runtime *runtime, Range code, Address image);

/* Where the caller's registers are at `pc`, which is a return address unless it is `exact`. */
bool part_find_row(Runtime *runtime, const MethodPart *part, Range method, Address pc, bool exact, CfiRow *row);

/* The row of code that has put nothing on the stack but this many words. */
CfiRow frameless_row(unsigned pushed);
