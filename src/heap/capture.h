/* Takes a snapshot of another process, or of its core. */
#pragma once

#include "model/finding.h"
#include "target/handover.h"

typedef struct {
    int fd;         /* of a file in memory that holds the snapshot */
    int pid;        /* of the process that was read; 0 for a core */
    uint64_t pause; /* nanoseconds */
    TextList notes;
} Capture;

/* Without `judge` a process notices nothing. With it, it is stopped while lost blocks are told from the rest, unless a
 * debugger holds it and gives a `handover`, which is otherwise NULL. The target may be replaced, as by
 * guarded_heap_open. The capture must be deinitialized even after an error. */
Error *capture_snapshot(Target **target, bool judge, const Handover *handover, Capture *capture);
void capture_deinit(Capture *capture);
