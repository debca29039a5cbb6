/* Reads the stacks in saved text of gdb's `thread apply all bt`, or of eu-stack. All other lines are passed over. */
#pragma once

#include "base/lines.h"
#include "model/frame.h"

enum {
    MAX_SAVED_DEPTH = 10000,          /* frames of a stack; a deeper one is cut */
    MAX_SAVED_PROBE_FRAMES = 5000000, /* frames and threads of one probe; more are an error */
};

typedef struct {
    /* Begins a probe. Its time is in nanoseconds since 1970, or 0. */
    void (*probe)(void *context, uint64_t time);

    /* Takes over the stack, whose frames have no `offset`, and a `module` or a `file` only where the text gives one.
     * `tid` is 0 for the stack of a plain `bt`. `lock` is what libc was waiting on, if the arguments show it, or 0.
     * The names may be NULL, and hold only during the call. */
    void (*thread)(void *context, int tid, const char *name, CallStack stack, Address lock, const char *lock_name);
    void *context;
} GdbTextSink;

/* Fails, naming the file, if it holds no stack at all. */
MUST_USE Error *gdb_text_read(LineReader *lines, const GdbTextSink *sink);
