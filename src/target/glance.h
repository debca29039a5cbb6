/* Stops single threads of a process, each just for as long as it takes to copy something, while the others run on. As
 * with any stop of ours, no signal is lost and nothing stays stopped, even if we are killed. */
#pragma once

#include "target/thread_x86_64.h"

/* Called on another thread. */
typedef void GlanceWork(void *context, size_t index, const TargetThread *thread, CallEnding ending);

/* Calls `work` for each that stops, in any order. Returns the first reason why a living one did not. */
Error *target_glance(const Target *target, const int *tids, size_t count, GlanceWork *work, void *context);
