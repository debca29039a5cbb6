/* Writes a file of any length through a fixed buffer. Async-signal-safe. */
#pragma once

#include "base/writer.h"

/* The most that may be written between two calls of sink_drain. */
enum { SINK_PIECE_BYTES = 32 * KIB };

typedef struct {
    Writer writer;
    int fd;
    int error;     /* the first, as a negative errno; nothing is written after it */
    uint64_t room; /* under `ulimit -f`, beyond which a write would kill the process */
    char buffer[2 * SINK_PIECE_BYTES];
} Sink;

/* `fd` is at the start of an empty file, or is no file. */
void sink_init(Sink *sink, int fd);

/* Makes room for another piece. */
void sink_drain(Sink *sink);

/* Writes the rest. Returns `error`. */
int sink_finish(Sink *sink);
