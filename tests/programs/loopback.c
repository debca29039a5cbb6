/* Preloaded into a server that has no option for it, this makes it listen on 127.0.0.1 alone. */
#include <arpa/inet.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
    struct sockaddr_in old;
    struct sockaddr_in6 new;
    const void *changed = addr.__sockaddr__;
    if (addr.__sockaddr__->sa_family == AF_INET) {
        old = *addr.__sockaddr_in__;
        old.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        changed = &old;
    } else if (addr.__sockaddr__->sa_family == AF_INET6) {
        new = *addr.__sockaddr_in6__;
        inet_pton(AF_INET6, "::ffff:127.0.0.1", &new.sin6_addr);
        changed = &new;
    }
    return (int)syscall(SYS_bind, fd, changed, len);
}
