/* Reads snapshots and GuardRails' track files, whole or cut short. Nothing in them is trusted. */
#pragma once

#include "base/lines.h"
#include "model/snapshot.h"

typedef struct {
    bool lost;          /* keep only what is lost; without it, classes are merged */
    const char *binary; /* the program of a track file that has no module list, or NULL */
} SnapshotFilter;

/* The snapshot must be deinitialized even after an error. */
Error *snapshot_read(LineReader *lines, const SnapshotFilter *filter, Snapshot *snapshot);
