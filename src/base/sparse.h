/* Writes a new file from start to end, leaving holes for pages of zeros. */
#pragma once

#include "base/compiler.h"

/* Whether the first page of `left` bytes is whole, and all zeros. */
bool sparse_is_hole(const void *page, size_t left);

/* Returns 0 or an errno, as does the next. */
int sparse_write(int fd, const void *data, size_t size);

/* Gives the file its length, should it end in a hole. */
int sparse_finish(int fd);
