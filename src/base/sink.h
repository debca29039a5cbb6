/* Writes a file of any length through a fixed buffer. Async-signal-safe. */
#pragma once

#include "base/writer.h"

typedef struct {
    Writer writer;
    int fd;
    int error;     /* the first, as a negative errno; nothing is written after it */
    uint64_t room; /* under `ulimit -f`, beyond which a write would kill the process */
    char buffer[32 * KIB];
} Sink;

/* `fd` is at the start of an empty file, or is no file. */
void sink_init(Sink *sink, int fd);

/* Writes the rest. Returns `error`. */
int sink_finish(Sink *sink);
