/* A logger puts a prefix before each line: a time, a level, and something that says who wrote it. That last part is the
 * key of a stream. No logger is known by name; the key is whatever is left without the words that vary. */
#pragma once

#include "base/compiler.h"

enum { MAX_PREFIX_BYTES = 512 };

/* The caller frees it. */
char *prefix_key(const char *line, size_t prefix_length);

/* What follows the prefix and its blanks, if the line is of the stream with this key, or else NULL. Every line may be
 * of the stream whose key is empty. */
const char *prefix_skip(const char *line, const char *key);
