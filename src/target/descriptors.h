/* What the descriptors of a live process stand for. */
#pragma once

#include "base/index.h"
#include "target/target.h"

/* Set `target`, and the rest to zero. The tables of sockets are read once, when they are first needed. */
typedef struct {
    const Target *target;
    bool has_sockets;
    Index places; /* by inode */
    VECTOR(char *) sockets;
} Descriptors;

/* A path, "pipe:[123]", "tcp 127.0.0.1:80 -> 10.0.0.1:5000" or "unix /run/x". NULL if it is closed. The caller frees
 * it. */
char *descriptors_describe(Descriptors *descriptors, int fd);

void descriptors_deinit(Descriptors *descriptors);
