/* The blocks that a process had in use at one moment, by allocation stack, with raw addresses. */
#pragma once

#include "base/index.h"
#include "model/finding.h"

typedef struct {
    LeakFacts facts;
    uint64_t identity; /* equal for one stack, in any process of the same build */
    size_t first_frame;
    size_t frame_count;
    StackEnd end;
} SnapshotGroup;

typedef struct {
    char *name; /* of its file or process, for messages */
    int pid;    /* these two: 0 if unknown */
    uint64_t time;
    const char *host; /* these two: NULL if unknown */
    const char *program;
    bool is_track;
    bool judged;
    bool own_malloc;
    bool sampled;
    bool cut_short; /* a stack that it lacks may have held anything */
    bool has_totals;
    LeakFacts totals[SOURCE_COUNT];
    VECTOR(RecordModule) modules;
    VECTOR(RecordFrame) frames;
    VECTOR(SnapshotGroup) groups;
    Index places;     /* of the groups, by identity */
    TextList strings; /* what the rest points to */
    TextList notes;
} Snapshot;

/* Makes a group of the frames from `first_frame` on, or adds to the equal one and drops them. */
void snapshot_add_group(Snapshot *snapshot, const LeakFacts *facts, size_t first_frame, StackEnd end);

/* NULL if it has none. */
const SnapshotGroup *snapshot_find(const Snapshot *snapshot, uint64_t identity);

void snapshot_deinit(Snapshot *snapshot);
