/* Tells of a .NET exception that nothing caught, or a stack overflow, in place of the SIGABRT that it ends in. */
#pragma once

#include "launch/managed_frames.h"

/* For a finding whose frames have been named. Any other, and one whose runtime cannot be asked, stays as it is. The
 * stack of the abort remains among the threads. */
void explain_exception(FrameNamer *namer, ParsedRecord *parsed);
