/* Takes the probes of a live profile at their times, until a limit, the process's end or Ctrl-C. */
#pragma once

#include "profile/sampler.h"

typedef struct {
    uint64_t probes;   /* 0: no limit */
    uint64_t duration; /* in nanoseconds; 0: no limit */
} Limits;

/* Takes over the target. If it returns an error and the profile has probes, they are good. */
Error *profile_live(Target *target, Symbolizer *symbolizer, const SamplingPlan *plan, Limits limits, Profile *profile);
