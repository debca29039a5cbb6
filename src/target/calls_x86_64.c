#include "target/calls.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"

typedef enum {
    ALWAYS,         /* the kernel resumes it, with what is left of its timeout */
    NEVER,          /* it may have done part of its work */
    IF_UNTIMED,     /* `argument` is a timeout in milliseconds */
    IF_NO_TIMESPEC, /* `argument` points to one */
    IF_PLAIN_INPUT, /* `argument`, unless it is 0, has flags */
} Resumption;

typedef struct {
    long number;
    const char *name;
    Resumption resumption;
    uint8_t argument;
    bool on_descriptor;
    bool restartable;
} CallFacts;

#define CALL(name, ...)                \
    {                                  \
        SYS_##name, #name, __VA_ARGS__ \
    }
#define WAIT(name) CALL(name, ALWAYS, 0, false, false)
#define INPUT(name, flags) CALL(name, IF_PLAIN_INPUT, flags, true, true)
#define OUTPUT(name) CALL(name, NEVER, 0, true, true)
#define DISK(name) CALL(name, NEVER, 0, true, false)

static const CallFacts calls[] = {
    WAIT(futex),
    WAIT(futex_waitv),
    WAIT(nanosleep),
    WAIT(clock_nanosleep),
    WAIT(restart_syscall),
    WAIT(poll),
    WAIT(ppoll),
    WAIT(select),
    WAIT(pselect6),
    WAIT(pause),
    WAIT(rt_sigsuspend),
    WAIT(wait4),
    WAIT(waitid),
    WAIT(open),
    WAIT(openat),
    WAIT(msgrcv),
    WAIT(msgsnd),
    WAIT(mq_timedreceive),
    WAIT(mq_timedsend),
    WAIT(sched_yield),
    CALL(flock, ALWAYS, 0, true, false),
    CALL(fcntl, ALWAYS, 0, true, false),
    CALL(epoll_wait, IF_UNTIMED, 3, true, true),
    CALL(epoll_pwait, IF_UNTIMED, 3, true, true),
    CALL(epoll_pwait2, IF_NO_TIMESPEC, 3, true, true),
    CALL(rt_sigtimedwait, IF_NO_TIMESPEC, 2, false, true),
    CALL(semtimedop, IF_NO_TIMESPEC, 3, false, true),
    CALL(semop, ALWAYS, 0, false, true),
    CALL(io_getevents, NEVER, 0, false, true),
    CALL(io_uring_enter, NEVER, 0, true, true),
    INPUT(read, 0),
    INPUT(readv, 0),
    INPUT(accept, 0),
    INPUT(accept4, 0),
    INPUT(recvfrom, 3),
    INPUT(recvmsg, 2),
    OUTPUT(recvmmsg),
    OUTPUT(write),
    OUTPUT(writev),
    OUTPUT(sendto),
    OUTPUT(sendmsg),
    OUTPUT(sendmmsg),
    OUTPUT(sendfile),
    OUTPUT(splice),
    DISK(connect),
    DISK(ioctl),
    DISK(fsync),
    DISK(fdatasync),
    DISK(pread64),
    DISK(pwrite64),
    DISK(fallocate),
    DISK(close),
    CALL(vfork, NEVER, 0, false, false),
    CALL(clone, NEVER, 0, false, false),
    CALL(clone3, NEVER, 0, false, false),
};

static const CallFacts *facts_of(long number)
{
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i].number == number)
            return &calls[i];
    return NULL;
}

char *call_name(const Call *call)
{
    const CallFacts *facts = facts_of(call->number);
    return facts ? copy_text(facts->name) : format_text("system call %ld", call->number);
}

bool call_may_start_again(long number)
{
    return facts_of(number) && facts_of(number)->restartable;
}

int call_descriptor(const Target *target, const Call *call)
{
    struct pollfd only;
    if ((call->number == SYS_poll || call->number == SYS_ppoll) && call->arguments[1] == 1)
        return target_read(target, call->arguments[0], &only, sizeof only) == sizeof only ? only.fd : -1;
    return facts_of(call->number) && facts_of(call->number)->on_descriptor ? (int)call->arguments[0] : -1;
}

/* A socket may have a timeout or wait for several bytes, and so may a terminal. Only a socket is borrowed to ask, as
 * closing some other file has effects. */
static bool is_plain_input(const Target *target, int fd)
{
    AUTO_FREE char *path = format_text("/proc/%d/fd/%d", target_view(target), fd);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return stat(path, &status) == 0 && (S_ISFIFO(status.st_mode) || !(status.st_mode & S_IFMT));
    CLEANUP(system_close) int process = (int)SYSTEM_CALL(SYS_pidfd_open, target_pid(target), 0);
    CLEANUP(system_close) int socket = (int)SYSTEM_CALL(SYS_pidfd_getfd, process, fd, 0);
    struct timeval timeout;
    int least;
    return getsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, &(socklen_t){sizeof timeout}) == 0 &&
           !timeout.tv_sec && !timeout.tv_usec &&
           getsockopt(socket, SOL_SOCKET, SO_RCVLOWAT, &least, &(socklen_t){sizeof least}) == 0 && least <= 1;
}

bool call_resumes_exactly(const Target *target, const Call *call)
{
    const CallFacts *facts = facts_of(call->number);
    if (!facts)
        return call->number == NO_CALL;
    uint64_t argument = call->arguments[facts->argument];
    switch (facts->resumption) {
    case IF_UNTIMED:
        return (int)argument < 0;
    case IF_NO_TIMESPEC:
        return argument == 0;
    case IF_PLAIN_INPUT:
        return !(facts->argument && (argument & MSG_WAITALL)) && is_plain_input(target, (int)call->arguments[0]);
    default:
        return facts->resumption == ALWAYS;
    }
}
