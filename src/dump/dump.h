/* Writes an ELF core of a live process, of one moment. The process carries on, whatever goes wrong. */
#pragma once

#include "dump/output.h"
#include "target/target.h"

typedef struct {
    size_t threads;
    uint64_t memory_bytes;
    uint64_t unreadable_bytes; /* stored as zeros */
    uint64_t pause_nanoseconds;
} DumpSummary;

/* A mini dump is written after the process has been let go. A failure to write is left in the output, which is
 * finished. */
Error *dump_write(const Target *target, bool mini, DumpOutput *output, DumpSummary *summary);
