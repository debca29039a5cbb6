/* The read, write, recv and send families. */
#include <limits.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "agent/intercept/check.h"
#include "agent/intercept/receive.h"
#include "agent/peek_x86_64.h"
#include "agent/region.h"
#include "base/system.h"

/* In these macros `parameters` and `arguments` are the parenthesized rest, each with a leading comma. */
#define REPLACE_READ(name, parameters, arguments, written)                                 \
    REPLACE(ssize_t, name, int fd, void *buffer, size_t size UNWRAP parameters)            \
    {                                                                                      \
        struct iovec part = {buffer, size};                                                \
        Reception reception = reception_begin(&part, 1);                                   \
        ssize_t result = NEXT(name)(fd, reception.parts->iov_base, size UNWRAP arguments); \
        reception_end(reception, written);                                                 \
        return result;                                                                     \
    }

#define REPLACE_FORTIFIED_READ(name, parameters, call)                          \
    EXPORT(ssize_t, name, int fd, void *buffer, size_t size, UNWRAP parameters) \
    {                                                                           \
        fortify_before(buffer, size, object);                                   \
        ssize_t result = call;                                                  \
        fortify_after(size, object);                                            \
        return result;                                                          \
    }

#define REPLACE_WRITE(name, parameters, arguments)                                    \
    REPLACE(ssize_t, name, int fd, const void *buffer, size_t size UNWRAP parameters) \
    {                                                                                 \
        check_read(buffer, size);                                                     \
        return NEXT(name)(fd, buffer, size UNWRAP arguments);                         \
    }

#define REPLACE_VECTORED(read_name, write_name, parameters, arguments)                           \
    REPLACE(ssize_t, read_name, int fd, const struct iovec *parts, int count UNWRAP parameters)  \
    {                                                                                            \
        Reception reception = reception_begin(parts, (size_t)count);                             \
        ssize_t result = NEXT(read_name)(fd, reception.parts, count UNWRAP arguments);           \
        reception_end(reception, result);                                                        \
        return result;                                                                           \
    }                                                                                            \
    REPLACE(ssize_t, write_name, int fd, const struct iovec *parts, int count UNWRAP parameters) \
    {                                                                                            \
        check_parts_readable(parts, (size_t)count);                                              \
        return NEXT(write_name)(fd, parts, count UNWRAP arguments);                              \
    }

/* With MSG_TRUNC, TCP discards what it counts. */
static ssize_t bytes_stored(int fd, int flags, ssize_t result)
{
    int protocol = 0;
    socklen_t size = sizeof protocol;
    if (result > 0 && (flags & MSG_TRUNC))
        SYSTEM_CALL(SYS_getsockopt, fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size);
    return protocol == IPPROTO_TCP || protocol == IPPROTO_MPTCP ? 0 : result;
}

REPLACE_READ(read, (), (), result)
REPLACE_READ(pread, (, off_t offset), (, offset), result)
REPLACE_READ(pread64, (, off_t offset), (, offset), result)
REPLACE_READ(recv, (, int flags), (, flags), bytes_stored(fd, flags, result))
REPLACE_READ(recvfrom, (, int flags, void *from, socklen_t *from_size), (, flags, from, from_size),
             bytes_stored(fd, flags, result))
REPLACE_FORTIFIED_READ(__read_chk, (size_t object), replace_read(fd, buffer, size))
REPLACE_FORTIFIED_READ(__pread_chk, (off_t offset, size_t object), replace_pread(fd, buffer, size, offset))
REPLACE_FORTIFIED_READ(__pread64_chk, (off_t offset, size_t object), replace_pread64(fd, buffer, size, offset))
REPLACE_FORTIFIED_READ(__recv_chk, (size_t object, int flags), replace_recv(fd, buffer, size, flags))
REPLACE_FORTIFIED_READ(__recvfrom_chk, (size_t object, int flags, void *from, socklen_t *from_size),
                       replace_recvfrom(fd, buffer, size, flags, from, from_size))
REPLACE_WRITE(write, (), ())
REPLACE_WRITE(pwrite, (, off_t offset), (, offset))
REPLACE_WRITE(pwrite64, (, off_t offset), (, offset))
REPLACE_WRITE(send, (, int flags), (, flags))
REPLACE_WRITE(sendto, (, int flags, const void *to, socklen_t to_size), (, flags, to, to_size))
REPLACE_VECTORED(readv, writev, (), ())
REPLACE_VECTORED(preadv, pwritev, (, off_t offset), (, offset))
REPLACE_VECTORED(preadv64, pwritev64, (, off_t offset), (, offset))
REPLACE_VECTORED(preadv2, pwritev2, (, off_t offset, int flags), (, offset, flags))
REPLACE_VECTORED(preadv64v2, pwritev64v2, (, off_t offset, int flags), (, offset, flags))

#define FIELD_OF(message, field) peek((Address) & (message)->field)

static void check_outgoing(const struct msghdr *message)
{
    check_read(message, sizeof *message);
    check_parts_readable((const struct iovec *)FIELD_OF(message, msg_iov), FIELD_OF(message, msg_iovlen));
    check_read((const void *)FIELD_OF(message, msg_control), FIELD_OF(message, msg_controllen));
}

REPLACE(ssize_t, sendmsg, int fd, const struct msghdr *message, int flags)
{
    check_outgoing(message);
    return NEXT(sendmsg)(fd, message, flags);
}

REPLACE(int, sendmmsg, int fd, struct mmsghdr *messages, unsigned count, int flags)
{
    for (unsigned i = 0; i < count && i < IOV_MAX; i++)
        check_outgoing(&messages[i].msg_hdr);
    return NEXT(sendmmsg)(fd, messages, count, flags);
}

/* The message itself is pointed at the stand-ins for the length of the call. */
static Reception message_begin(struct msghdr *message)
{
    check_write(message, sizeof *message);
    Reception reception =
        reception_begin((const struct iovec *)FIELD_OF(message, msg_iov), FIELD_OF(message, msg_iovlen));
    if (reception.scratch_size)
        message->msg_iov = reception.parts;
    return reception;
}

static void message_end(struct msghdr *message, Reception reception, ssize_t stored)
{
    if (reception.scratch_size)
        message->msg_iov = (struct iovec *)reception.declared;
    reception_end(reception, stored);
    if (stored > 0)
        check_write(message->msg_control, message->msg_controllen);
}

REPLACE(ssize_t, recvmsg, int fd, struct msghdr *message, int flags)
{
    Reception reception = message_begin(message);
    ssize_t result = NEXT(recvmsg)(fd, message, flags);
    message_end(message, reception, bytes_stored(fd, flags, result));
    return result;
}

REPLACE(int, recvmmsg, int fd, struct mmsghdr *messages, unsigned count, int flags, struct timespec *timeout)
{
    Reception few[16];
    size_t checked = min_u64(count, IOV_MAX), scratch = checked > COUNT_OF(few) ? checked * sizeof *few : 0;
    Reception *receptions = scratch ? scratch_map(scratch) : few;
    for (size_t i = 0; receptions && i < checked; i++)
        receptions[i] = message_begin(&messages[i].msg_hdr);
    int result = NEXT(recvmmsg)(fd, messages, count, flags, timeout);
    for (size_t i = 0; receptions && i < checked; i++)
        message_end(&messages[i].msg_hdr, receptions[i],
                    (int)i < result ? bytes_stored(fd, flags, messages[i].msg_len) : 0);
    if (scratch)
        scratch_unmap(receptions, scratch);
    return result;
}
