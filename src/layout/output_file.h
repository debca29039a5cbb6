/* A file that is written as NAME.part and then given its name, so that whoever waits for it finds it whole. It has mode
 * 0600, and no link is followed to make it. Async-signal-safe. */
#pragma once

#include <limits.h>

#include "base/compiler.h"

typedef struct {
    int fd; /* or a negative errno */
    char path[PATH_MAX];
    char partial[PATH_MAX];
} OutputFile;

/* Creates it and its parents, as far as that can be done. Returns 0 or a negative errno. */
int folder_create(const char *path);

/* `directory` is created if need be; NULL is the working directory. This one will replace a file of the same name. */
void output_file_create(OutputFile *file, const char *directory, const char *name);

/* "inquest-HOST-PID-N" and the suffix, with an N that is not in use. */
void output_file_create_numbered(OutputFile *file, const char *directory, const char *host, int pid,
                                 const char *suffix);

/* Both close it. Returns 0 or a negative errno. */
int output_file_publish(OutputFile *file);
void output_file_discard(OutputFile *file);

/* No open fails with this by itself. */
#define ERROR_PLANTED_LINK EMLINK

/* Opens or creates a file that is written in place. A link is followed only if this user or root has made it. Returns
 * a descriptor or a negative errno. */
int output_open(const char *path, int flags, unsigned mode);
