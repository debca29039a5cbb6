/* The launcher's side of --check interop: it rewrites records with what the .NET runtime can tell. */
#pragma once

#include "launch/managed_frames.h"

/* Turns a binding into a finding if it is a mismatch. Call it before the frames are named. The error says what could
 * not be checked. */
Error *judge_binding(FrameNamer *namer, ParsedRecord *parsed);

/* For a finding whose frames have been named. A bad free that it can explain no longer ends the process. */
Error *explain_finding(FrameNamer *namer, ParsedRecord *parsed);
