/* What --check interop makes of a record, while its process waits for the answer. The subject's runtime is ready, and
 * the managed frames of a finding have their names. */
#pragma once

#include "stacks/subject.h"

/* All zeros says that there is nothing to add. */
typedef struct {
    Problem problem;
    char *verdict; /* or NULL */
    TextList evidence;
    uint64_t identity; /* 0: the record's own serves */
    char *gap;         /* what could not be checked, and why; or NULL */
} Explanation;

/* The runtime is about to bind the symbol in `message` to the function at the incident's address. */
Explanation explain_binding(Subject *subject, const Record *record);

/* A heap error, if the memory has crossed between managed and native code. */
Explanation explain_ownership(Subject *subject, const Record *record);

/* Looks for a call into a collected delegate, and for damage to the managed heap. */
Explanation explain_crash(Subject *subject, const Record *record);
