#include "agent/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/signals/signals.h"
#include "agent/uplink.h"
#include "base/escape.h"
#include "base/system.h"
#include "layout/output_file.h"

enum { PATIENCE_MS = 1000, MAX_CONSOLE_BYTES = MAX_LOG_BUDGET + 64 * KIB };

static char text[MAX_CONSOLE_BYTES];

Writer output_writer(void)
{
    return WRITER_OVER(text);
}

/* A pipe that has room takes this much without waiting, and in one piece. It ends at a line's end if it can. */
static size_t next_piece(const char *data, size_t size)
{
    size_t end = min_u64(size, PIPE_BUF);
    while (end < size && end > 0 && data[end - 1] != '\n')
        end--;
    return end ? end : min_u64(size, PIPE_BUF);
}

static int write_out(int fd, const Writer *message)
{
    struct stat status = {0};
    SYSTEM_CALL(SYS_fstat, fd, &status);
    if (S_ISREG(status.st_mode))
        return system_write_all(fd, message->data, message->length);
    for (size_t done = 0; done < message->length;) {
        struct pollfd room = {.fd = fd, .events = POLLOUT};
        long ready = SYSTEM_CALL(SYS_poll, &room, 1, agent.crashing || agent.options.production ? PATIENCE_MS : -1);
        long size = ready == 0 ? -ETIMEDOUT
                               : SYSTEM_CALL(SYS_write, fd, message->data + done,
                                             next_piece(message->data + done, message->length - done));
        if (size <= 0 && size != -EINTR && size != -EAGAIN)
            return size ? (int)size : -EIO;
        done += size > 0 ? (size_t)size : 0;
    }
    return 0;
}

static bool write_harmlessly(int fd, const Writer *message)
{
    int result = write_out(fd, message);
    uint64_t caused = result == -EPIPE ? SIGNAL_BIT(SIGPIPE) : result == -EFBIG ? SIGNAL_BIT(SIGXFSZ) : 0;
    if (caused)
        SYSTEM_CALL(SYS_rt_sigtimedwait, &caused, NULL, &(struct timespec){0}, sizeof caused);
    return result == 0;
}

void output_print(const Writer *message)
{
    CLEANUP(system_close)
    int log = agent.options.log ? output_open(agent.options.log, O_APPEND | O_NONBLOCK, 0666) : -1;
    if (log < 0 || !write_harmlessly(log, message))
        write_harmlessly(STDERR_FILENO, message);
}

void output_keep(const Record *record)
{
    int result = record->type == RECORD_FINDING && agent.options.out ? record_store(agent.options.out, record) : 0;
    if (result == 0)
        return;
    Writer message = output_writer();
    writer_text(&message, "inquest: cannot keep the record in ");
    escape_terminal(&message, agent.options.out);
    writer_format(&message, ": %s\n", strerrordesc_np(-result));
    output_print(&message);
}

void output_publish(const Record *record)
{
    static char json[MAX_PUBLISHED_BYTES];
    directory.finding.count = 0;
    if (!record)
        return;
    Writer writer = WRITER_OVER(json);
    record_write_json(&writer, record);
    directory.finding.items = json;
    directory.finding.count = writer.overflowed ? 0 : writer.length;
}

void output_console(const Record *record)
{
    Writer writer = output_writer();
    record_write_console(&writer, record, agent.options.log_budget);
    output_print(&writer);
}

bool output_deliver(const Record *record, Reply *reply)
{
    if (uplink_ask(record, reply))
        return true;
    if (record->type != RECORD_SITE && record->type != RECORD_BINDING) {
        output_keep(record);
        output_console(record);
    }
    return false;
}
