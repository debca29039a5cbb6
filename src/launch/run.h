/* Runs a program and its children under the agent. */
#pragma once

#include "base/error.h"
#include "model/finding.h"

/* Told of each thing as it happens, one at a time, on any thread. */
typedef struct {
    void (*finding)(const Finding *finding, void *context);
    void (*message)(const char *text, void *context);
    void (*parked)(int pid, const Finding *finding, void *context); /* for --dump and --gdb, while the thread waits */
    void *context;
} RunObserver;

/* `result` is filled even after an error. Call it while there is only one thread; see child_spawn. */
Error *launch_run(const Options *options, char *const *arguments, const RunObserver *observer, RunResult *result);
