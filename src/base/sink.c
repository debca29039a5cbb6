#include "base/sink.h"

#include <errno.h>

#include "base/system.h"

void sink_init(Sink *sink, int fd)
{
    sink->writer = WRITER_OVER(sink->buffer);
    sink->fd = fd;
    sink->error = 0;
    sink->room = system_limit(RLIMIT_FSIZE);
}

int sink_finish(Sink *sink)
{
    size_t size = min_u64(sink->writer.length, sink->room);
    if (!sink->error)
        sink->error = system_write_all(sink->fd, sink->buffer, size);
    if (!sink->error && (size < sink->writer.length || sink->writer.overflowed))
        sink->error = -EFBIG;
    sink->room -= size;
    sink->writer = WRITER_OVER(sink->buffer);
    return sink->error;
}

void sink_drain(Sink *sink)
{
    if (sink->writer.length >= SINK_PIECE_BYTES)
        sink_finish(sink);
}
