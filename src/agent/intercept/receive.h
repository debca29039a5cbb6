/* Checks a call that fills buffers with as much as happens to arrive. A buffer that is declared larger than its block
 * is no error until data passes the block's end, and a guard would hide that behind a short count. So the call gets a
 * stand-in of the declared size, and the data is copied from there. */
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include "base/compiler.h"

typedef struct {
    const struct iovec *declared;
    size_t count;
    struct iovec *parts; /* to be passed to the call */
    size_t scratch_size; /* 0 if those are the declared ones */
} Reception;

Reception reception_begin(const struct iovec *parts, size_t count);

/* `received` is how many bytes the call wrote; it may be negative. */
void reception_end(Reception reception, ssize_t received);

/* Checks all that a call is asked to send. The array itself may be unreadable, as the kernel would answer with EFAULT.
 */
void check_parts_readable(const struct iovec *parts, size_t count);

/* For a fortified call that will be aborted because `size` exceeds `object`. If the buffer is a heap block that is too
 * small, the call goes ahead first, safely, so that the report can name the block. */
void fortify_before(const void *buffer, size_t size, size_t object);
void fortify_after(size_t size, size_t object);
