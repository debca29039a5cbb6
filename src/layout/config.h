/* The file of --config: options, one to a line, under headings that name programs. It allocates nothing. */
#pragma once

#include "layout/options.h"

enum { MAX_CONFIG_FILE_BYTES = 256 * KIB, MAX_CONFIG_BYTES = 16 * KIB /* without comments */ };

/* Reads --config or --config-text and checks every line. Afterwards `config_text` has the plain form, and `config` is
 * NULL. Call it once. */
bool config_load(Options *options, bool launcher, Writer *error);

/* Sets what the lines under this program's headings say, unless the command line has said otherwise; with a NULL
 * program, the lines before the first heading. `invoked` is its other name, or NULL. Strings point into `storage`. */
void config_apply(Options *options, const char *program, const char *invoked, char storage[MAX_CONFIG_BYTES]);
