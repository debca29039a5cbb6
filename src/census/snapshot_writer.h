/* Writes a census as a snapshot, and the heap as a GuardRails track. docs/formats.md describes both. Async-signal-safe.
 */
#pragma once

#include "base/sink.h"
#include "census/census.h"

enum { SNAPSHOT_FORMAT = 1 };

#define SNAPSHOT_MAGIC "inquest-snapshot"

typedef struct {
    int pid;
    const char *host;
    uint64_t time; /* nanoseconds since 1970 */
    bool judged;
} SnapshotHeader;

/* Each returns false if the view cannot be read. The sink keeps its own error, and is left to be finished. */

/* Without a census, it lists only the modules. */
bool snapshot_write(Sink *sink, const SnapshotHeader *header, const Census *census, const HeapView *view);

/* A line for each block of the heap, with this many addresses. */
bool track_write(Sink *sink, size_t frames, const HeapView *view);
