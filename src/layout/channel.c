#include "layout/channel.h"

#include "base/system.h"
#include "base/text.h"
#include <fcntl.h>

void channel_address_write(Writer *writer, const ChannelAddress *address)
{
    writer_format(writer, "%lx.%lx.%lx.%lx.%lx", address->pid, address->fd, address->name, address->secret[0],
                  address->secret[1]);
}

bool channel_address_parse(const char *text, ChannelAddress *address)
{
    uint64_t *fields[] = {&address->pid, &address->fd, &address->name, &address->secret[0], &address->secret[1]};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        text = text_number(text, 16, fields[i]);
        if (!text || *text++ != (i + 1 < COUNT_OF(fields) ? '.' : '\0'))
            return false;
    }
    return true;
}

socklen_t channel_socket_address(const ChannelAddress *address, struct sockaddr_un *socket_address)
{
    *socket_address = (struct sockaddr_un){.sun_family = AF_UNIX};
    Writer name = writer_over(socket_address->sun_path + 1, sizeof socket_address->sun_path - 1);
    writer_format(&name, "inquest-%lx", address->name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + name.length);
}

void descriptor_message_init(DescriptorMessage *message, int fd)
{
    *message = (DescriptorMessage){
        .header = {.msg_iov = &message->part,
                   .msg_iovlen = 1,
                   .msg_control = message->control,
                   .msg_controllen = sizeof message->control},
        .part = {.iov_base = &message->byte, .iov_len = 1},
    };
    struct cmsghdr control = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    __builtin_memcpy(message->control, &control, sizeof control);
    __builtin_memcpy(message->control + CMSG_LEN(0), &fd, sizeof fd);
}

int descriptor_message_fd(const DescriptorMessage *message)
{
    int fd;
    __builtin_memcpy(&fd, message->control + CMSG_LEN(0), sizeof fd);
    return fd;
}

uint64_t channel_pid_namespace(void)
{
    struct stat status = {0};
    SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &status, 0);
    return status.st_ino;
}
