/* Writes an ELF core of a live process, of one moment. The process carries on, whatever goes wrong. */
#pragma once

#include "dump/memory.h"

typedef struct {
    size_t threads;
    uint64_t memory_bytes;
    uint64_t unreadable_bytes; /* stored as zeros */
    uint64_t pause_nanoseconds;
} DumpSummary;

/* A mini dump is written after the process has been let go. A failure to write is left in the output, which is
 * finished. */
Error *dump_write(const Target *target, bool mini, DumpOutput *output, DumpSummary *summary);

enum { MAX_GATHERED_PIECES = 4 };

/* What was learnt of a thread without stopping the process. Pieces that are not needed are zeros. */
typedef struct {
    TargetThread thread;
    char name[THREAD_NAME_BYTES];
    MemoryPiece pieces[MAX_GATHERED_PIECES];
} GatheredThread;

/* A mini dump of these threads, with exactly their pieces as stacks. The rest is read from the process, which runs on.
 * A piece that is no longer mapped is left out. The output is treated as above. */
Error *dump_write_gathered(const Target *target, const GatheredThread *threads, size_t count, DumpOutput *output);
