/* Writes an ELF core of a live process, of one moment. The process carries on, whatever goes wrong. */
#pragma once

#include "dump/memory.h"
#include "model/dumps.h"

typedef struct {
    int tid;
    Registers registers;
} ThreadPlace;

/* Threads are named by their IDs in the process's own PID namespace if `inner_ids` is set. */
typedef struct {
    bool mini;
    bool fork; /* take private memory from a copy-on-write child */
    bool inner_ids;
    int first_tid;             /* the thread that debuggers begin with; 0 is the main one */
    siginfo_t signal;          /* that it is taking, or zeros */
    const ThreadPlace *places; /* where to show threads that have since entered a handler of the agent's */
    size_t place_count;
    /* If set, it is called during the stop, and adds whole pages that a mini dump is to keep too. */
    void (*want_more)(void *context, RangeList *wanted);
    void *context;
    /* If set, it is called as the stop begins and as it ends, to keep something of ours out of the dump. */
    void (*hide)(void *hider, bool is_hidden);
    void *hider;
} DumpRequest;

/* A mini dump, and one from a fork, is written after the process has been let go. A failure to write is left in the
 * output, which is finished. The summary gets no path and no reason. */
Error *dump_write(Tracer *tracer, const DumpRequest *request, DumpOutput *output, DumpSummary *summary);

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
