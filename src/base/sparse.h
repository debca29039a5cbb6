/* Writes a new file from start to end, leaving holes for pages of zeros. Both return 0 or an errno. */
#pragma once

#include "base/compiler.h"

int sparse_write(int fd, const void *data, size_t size);

/* Gives the file its length, should it end in a hole. */
int sparse_finish(int fd);
