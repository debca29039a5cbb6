#include "base/sink.h"

#include <errno.h>

#include "base/system.h"

static void drain(Writer *writer)
{
    sink_finish((Sink *)writer);
}

void sink_init(Sink *sink, int fd)
{
    sink->writer = WRITER_OVER(sink->buffer);
    sink->writer.drain = drain;
    sink->fd = fd;
    sink->error = 0;
    sink->room = system_limit(RLIMIT_FSIZE);
}

int sink_finish(Sink *sink)
{
    size_t size = min_u64(sink->writer.length, sink->room);
    if (!sink->error)
        sink->error = system_write_all(sink->fd, sink->buffer, size);
    if (!sink->error && size < sink->writer.length)
        sink->error = -EFBIG;
    sink->room -= size;
    writer_truncate(&sink->writer, 0);
    return sink->error;
}
