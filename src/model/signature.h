/* Names the cause of a finding by its kind and its functions, which stay the same in another process, on another
 * machine and after a rebuild. Users keep these, so the rule, which docs/triage.md gives, must never change. */
#pragma once

#include "model/finding.h"

typedef struct {
    uint64_t hash;
    char *text; /* such as "use-after-free in render < main; freed in evict" */
} Signature;

Signature signature_of_finding(const Finding *finding);

/* Of a report that is not ours. `label` stands for its kind. */
Signature signature_of_stack(const char *label, const CallStack *stack);

void signature_deinit(Signature *signature);
