#include "dotnet/dac/protocol.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/memory.h"

bool message_send(int socket, MessageHead head, const void *bytes)
{
    struct iovec parts[] = {{&head, sizeof head}, {(void *)bytes, head.size}};
    while (parts[0].iov_len + parts[1].iov_len > 0) {
        ssize_t sent = sendmsg(socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        for (size_t i = 0, left = sent > 0 ? (size_t)sent : 0; i < 2 && left > 0; i++) {
            size_t step = min_u64(left, parts[i].iov_len);
            parts[i] = (struct iovec){(char *)parts[i].iov_base + step, parts[i].iov_len - step};
            left -= step;
        }
    }
    return true;
}

static bool receive_all(int socket, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = recv(socket, (char *)out + done, size - done, 0);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

bool message_receive(int socket, MessageHead *head, void **bytes)
{
    *bytes = NULL;
    if (!receive_all(socket, head, sizeof *head) || head->size > MAX_DAC_MESSAGE)
        return false;
    *bytes = allocate(head->size + 1UL, 1);
    return receive_all(socket, *bytes, head->size);
}
