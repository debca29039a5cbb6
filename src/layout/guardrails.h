/* The settings of GuardRails, another guard-page allocator: getopt letters, by custom in ./grargs.txt. */
#pragma once

#include "layout/options.h"

#define GUARDRAILS_FILE "grargs.txt"

enum { MAX_GUARDRAILS_BYTES = 4 * KIB };

/* Sets the options that were not given, by --guardrails or else by the file, if there is one. The file's letters are
 * kept in `storage`, and `options->guardrails` is pointed at them. Returns false with a message in `error`. */
bool guardrails_apply(Options *options, char storage[MAX_GUARDRAILS_BYTES], Writer *error);

/* The line that tells the user which letters apply, without an end. */
void guardrails_echo(Writer *writer, const Options *options);
