/* Stores a core that comes down a pipe, as from the kernel. */
#pragma once

#include "base/error.h"
#include "dump/output.h"

typedef struct {
    int input;
    char *head; /* the start of the core */
    size_t head_size;
    int pid;             /* as the core tells it there, or 0 */
    uint64_t whole_size; /* that its headers give it; 0 if they do not */
    uint64_t stored;
    bool lacks_room;
} Relay;

/* Reads the start. It must be deinitialized even after an error. */
Error *relay_init(Relay *relay, int input);
void relay_deinit(Relay *relay);

/* Finishes the output. It stops early, and sets `lacks_room`, rather than take the last free space of a file system: a
 * twentieth, or a gigabyte if that is less. */
Error *relay_store(Relay *relay, DumpOutput *output);
