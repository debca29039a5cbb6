#include "target/calls.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/user.h>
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
    WaitKind kind;
    Resumption resumption;
    uint8_t argument;
    bool on_descriptor;
    bool restartable;
} CallFacts;

#define CALL(name, ...)                \
    {                                  \
        SYS_##name, #name, __VA_ARGS__ \
    }
#define WAIT(name, kind) CALL(name, kind, ALWAYS, 0, false, false)
#define INPUT(name, flags) CALL(name, WAIT_INPUT, IF_PLAIN_INPUT, flags, true, true)
#define OUTPUT(name) CALL(name, WAIT_OUTPUT, NEVER, 0, true, true)
#define DISK(name) CALL(name, WAIT_DISK, NEVER, 0, true, false)

static const CallFacts calls[] = {
    WAIT(futex, WAIT_FUTEX),
    WAIT(futex_waitv, WAIT_FUTEX),
    WAIT(nanosleep, WAIT_SLEEP),
    WAIT(clock_nanosleep, WAIT_SLEEP),
    WAIT(restart_syscall, WAIT_OTHER),
    WAIT(poll, WAIT_INPUT),
    WAIT(ppoll, WAIT_INPUT),
    WAIT(select, WAIT_INPUT),
    WAIT(pselect6, WAIT_INPUT),
    WAIT(pause, WAIT_INPUT),
    WAIT(rt_sigsuspend, WAIT_INPUT),
    WAIT(wait4, WAIT_INPUT),
    WAIT(waitid, WAIT_INPUT),
    WAIT(open, WAIT_OTHER),
    WAIT(openat, WAIT_OTHER),
    WAIT(msgrcv, WAIT_INPUT),
    WAIT(msgsnd, WAIT_OUTPUT),
    WAIT(mq_timedreceive, WAIT_INPUT),
    WAIT(mq_timedsend, WAIT_OUTPUT),
    WAIT(sched_yield, WAIT_OTHER),
    CALL(flock, WAIT_FILE_LOCK, ALWAYS, 0, true, false),
    CALL(fcntl, WAIT_OTHER, ALWAYS, 0, true, false),
    CALL(epoll_wait, WAIT_INPUT, IF_UNTIMED, 3, true, true),
    CALL(epoll_pwait, WAIT_INPUT, IF_UNTIMED, 3, true, true),
    CALL(epoll_pwait2, WAIT_INPUT, IF_NO_TIMESPEC, 3, true, true),
    CALL(rt_sigtimedwait, WAIT_INPUT, IF_NO_TIMESPEC, 2, false, true),
    CALL(semtimedop, WAIT_SEMAPHORE, IF_NO_TIMESPEC, 3, false, true),
    CALL(semop, WAIT_SEMAPHORE, ALWAYS, 0, false, true),
    CALL(io_getevents, WAIT_INPUT, NEVER, 0, false, true),
    CALL(io_pgetevents, WAIT_INPUT, NEVER, 0, false, false),
    CALL(io_uring_enter, WAIT_INPUT, NEVER, 0, true, true),
    INPUT(read, 0),
    INPUT(readv, 0),
    INPUT(accept, 0),
    INPUT(accept4, 0),
    INPUT(recvfrom, 3),
    INPUT(recvmsg, 2),
    CALL(recvmmsg, WAIT_INPUT, NEVER, 0, true, true),
    OUTPUT(write),
    OUTPUT(writev),
    OUTPUT(sendto),
    OUTPUT(sendmsg),
    OUTPUT(sendmmsg),
    OUTPUT(sendfile),
    OUTPUT(splice),
    CALL(connect, WAIT_OUTPUT, NEVER, 0, true, false),
    CALL(ioctl, WAIT_OTHER, NEVER, 0, true, false),
    DISK(fsync),
    DISK(fdatasync),
    DISK(pread64),
    DISK(pwrite64),
    DISK(fallocate),
    DISK(close),
    CALL(vfork, WAIT_OTHER, NEVER, 0, false, false),
    CALL(clone, WAIT_OTHER, NEVER, 0, false, false),
    CALL(clone3, WAIT_OTHER, NEVER, 0, false, false),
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

WaitKind call_kind(long number)
{
    return facts_of(number) ? facts_of(number)->kind : WAIT_OTHER;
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

bool call_is_long_transfer(const Call *call)
{
    const CallFacts *facts = facts_of(call->number);
    if (!facts || !facts->on_descriptor || !facts->restartable)
        return false;
    if (facts->resumption == IF_PLAIN_INPUT)
        return facts->argument && (call->arguments[facts->argument] & MSG_WAITALL);
    bool is_short = (call->number == SYS_write || call->number == SYS_sendto) && call->arguments[2] <= PIPE_BUF;
    return facts->resumption == NEVER && call->number != SYS_io_uring_enter && !is_short;
}

static bool blocks(const Target *target, int fd)
{
    AUTO_FREE char *name = format_text("fdinfo/%d", fd);
    char text[128] = "";
    target_read_file(target, name, text, sizeof text - 1);
    const char *flags = strstr(text, "flags:");
    return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

CallEnding call_ending(const Target *target, const void *saved)
{
    struct user_regs_struct user;
    memcpy(&user, saved, sizeof user);
    bool waits = user.orig_rax == SYS_write || (user.orig_rax == SYS_sendto && !(user.r10 & MSG_DONTWAIT)) ||
                 (user.orig_rax == SYS_recvfrom && (user.r10 & MSG_WAITALL));
    if (waits && user.rax > 0 && user.rax < user.rdx && blocks(target, (int)user.rdi))
        return ENDING_CUT_SHORT;
    WaitKind kind = call_kind((long)user.orig_rax);
    return kind == WAIT_INPUT || kind == WAIT_SLEEP || kind == WAIT_FUTEX ? ENDING_WAIT : ENDING_OTHER;
}
