/* The raw stack log of --keep: samples with addresses and build IDs, to be named later. docs/formats.md describes it.
 */
#pragma once

#include <stdio.h>

#include "base/lines.h"
#include "profile/recorder.h"
#include "stacks/store.h"

#define LOG_FILE_NAME "stacks.log"
#define LOG_MARK "inquest_stack_log"
enum { LOG_FORMAT = 1 };

/* Set the stream, and the rest to zero. */
typedef struct {
    FILE *stream;
    size_t modules; /* how many have been written */
    size_t stacks;
    size_t holdings;
} LogWriter;

/* Appends the last probe. The profile's stacks are places in the store. */
void log_write_probe(LogWriter *writer, const Recorder *recorder, const StackStore *store);

/* Adds its probes, with times since 1970, and gives the rest of what it tells in `facts`. A last line that is cut off
 * is only noted. */
Error *log_read(LineReader *lines, Symbolizer *symbolizer, Recorder *recorder, Profile *facts);
