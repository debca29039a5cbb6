/* Names the .NET frames of a record, by asking the runtime while the process waits for its answer. */
#pragma once

#include "diagnose/record_reader.h"
#include "launch/server.h"
#include "stacks/subject.h"

/* Set the first two, and the rest to zero. It keeps the process that it has looked at last. */
typedef struct {
    const Server *server;
    Symbolizer *symbolizer;
    int own_pid; /* as that process knows it */
    Subject subject;
} FrameNamer;

void frame_namer_deinit(FrameNamer *namer);

/* A crash's threads get their names as they are read, so the namer must outlive the record. Leaks that differ only in
 * their managed frames get identities of their own. Adds what stands in the way to `notes`. */
void name_managed_frames(FrameNamer *namer, ParsedRecord *parsed, TextList *notes);

/* The record's process as it is now, with its runtime ready. NULL without an error if no managed code is in the record.
 */
Error *frame_namer_subject(FrameNamer *namer, const Record *record, Subject **subject);

/* The same in every process, unlike their addresses. */
uint64_t hash_managed_frames(uint64_t hash, const RecordStack *stack);
