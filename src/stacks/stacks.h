/* The stacks of all threads of a live process or a core. */
#pragma once

#include "model/threads.h"
#include "symbols/symbolizer.h"
#include "target/target.h"

/* With `force`, a thread is stopped even in a call that would show it. The report must be deinitialized even after an
 * error. */
Error *stacks_take(const Target *target, Symbolizer *symbolizer, bool force, ThreadReport *report);
