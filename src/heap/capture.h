/* Takes a snapshot of another process. */
#pragma once

#include "base/error.h"

typedef struct {
    int fd;         /* of a file in memory that holds the snapshot; the caller closes it */
    int pid;        /* of the process that was read */
    uint64_t pause; /* nanoseconds */
    char *note;     /* about its children, or NULL; the caller frees it */
} Capture;

/* Without `judge` the process notices nothing. With it, it is stopped while lost blocks are told from the rest. */
Error *capture_snapshot(int pid, bool judge, Capture *capture);
