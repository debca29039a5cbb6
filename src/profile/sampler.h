/* Records a profile of a live process, a probe at a time. It follows the process through exec. */
#pragma once

#include "layout/option_parser.h"
#include "model/profile.h"
#include "symbols/symbolizer.h"
#include "target/target.h"

typedef struct {
    uint64_t interval;  /* in nanoseconds, as is the next */
    uint64_t stall;     /* if not 0, keep only a window, until threads are stuck for so long */
    OptionList threads; /* patterns for those that count for a stall; none: all */
    const char *keep;   /* a folder for the probes, or NULL */
    bool force;         /* stop a thread even where the program could tell */
} SamplingPlan;

typedef struct Sampler Sampler;

/* Takes over the target. The rest must outlive the sampler, which must be finished even after an error. */
Error *sampler_start(Target *target, Symbolizer *symbolizer, const SamplingPlan *plan, Profile *profile,
                     Sampler **started);

/* Returns false once there is no more to see, or with an error: the profile so far is good even then. */
bool sampler_probe(Sampler *sampler, Error **error);

/* Names the stacks, judges the profile and destroys the sampler. */
void sampler_finish(Sampler *sampler);
