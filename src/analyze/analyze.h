/* Says what is wrong with a target, without being asked anything. */
#pragma once

#include "model/analysis.h"
#include "stacks/subject.h"

/* A live process is stopped once, and let go as soon as its memory has been copied. The analysis must be deinitialized
 * even after an error. */
Error *analyze(Subject *subject, Analysis *analysis);

/* The same, but it stops at the first rule that finds something. */
Error *analyze_until_found(Subject *subject, Analysis *analysis);
