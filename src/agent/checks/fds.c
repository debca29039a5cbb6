/* --check fds. libc opens and closes descriptors unseen, so the table only explains: the kernel has the last word. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "agent/agent.h"
#include "agent/checks/checks.h"
#include "agent/checks/hook.h"
#include "agent/lock.h"
#include "agent/peek_x86_64.h"
#include "agent/record_builder.h"
#include "agent/region.h"
#include "agent/stacks/depot.h"
#include "base/system.h"

#define HOOKED_FOR (1 << CHECK_FDS)

enum { MAX_DESCRIPTORS = 16 * MIB, SWEEP_LENGTH = 16, SWEEP_MISSES = 2, STANDARD_STREAMS = 3 };

/* An actor in one word; 0 is nobody. */
typedef uint64_t Deed;

typedef struct {
    Deed opened;
    _Atomic Deed closed; /* set before the call, after which the number may be another thread's */
    FILE *owner;
    uint64_t inode;
    int pid; /* of the process that opened it */
} Descriptor;

typedef struct {
    Problem problem;
    int fd;
    Deed opened;
    Deed closed;
    const Stack *stack;
} Misuse;

/* Calls of close, one after another in one direction, from one place or of neighbouring numbers. Only their end tells a
 * loop over every number from a mistake, so the report waits for it. */
typedef struct {
    Address caller;
    int last;
    int step;
    unsigned length;
    unsigned misses; /* numbers that were never seen open */
    Misuse suspect;
} CloseRun;

static _Atomic size_t table_size;
static __thread CloseRun run;

static Descriptor *entry_of(int fd)
{
    return (size_t)fd < table_size ? (Descriptor *)region_base(REGION_DESCRIPTORS) + fd : NULL;
}

static Deed deed_of(const Stack *stack)
{
    return (Deed)1 << 63 | (Deed)self.number << 32 | stack->id;
}

static Actor actor_of(Deed deed)
{
    return (Actor){deed ? depot_get((StackId)deed) : NULL, (uint32_t)(deed >> 32) & INT32_MAX};
}

/* 0 if it is not open. */
static uint64_t inode_of(int fd)
{
    struct stat status = {0};
    return SYSTEM_CALL(SYS_fstat, fd, &status) == 0 ? (status.st_ino ^ status.st_dev << 40) | 1UL << 63 : 0;
}

static void write_descriptor(Writer *text, int fd)
{
    char link[32], path[256];
    Writer writer = WRITER_OVER(link);
    writer_format(&writer, "/proc/self/fd/%d", fd);
    long length = SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, link, path, sizeof path - 1);
    path[length > 0 ? length : 0] = '\0';
    writer_format(text, length > 0 ? "%d (%s)" : "%d", fd, path);
}

static void describe_misuse(Record *record, Writer *verdict, const void *facts)
{
    (void)record;
    const Misuse *misuse = facts;
    writer_format(verdict, "descriptor %d %s", misuse->fd,
                  misuse->problem == PROBLEM_DOUBLE_CLOSE  ? "was closed twice"
                  : misuse->problem == PROBLEM_CLOSE_OWNED ? "was closed while a FILE owns it"
                                                           : "was used after it had been closed");
}

static void report_misuse(const Misuse *misuse)
{
    Report report = report_of_problem(misuse->problem);
    report.access = misuse->stack;
    report.actors[ROLE_OPENED] = actor_of(misuse->opened);
    report.actors[ROLE_CLOSED] = actor_of(misuse->closed);
    report.describe = describe_misuse;
    report.facts = misuse;
    report_error(&report);
}

static void settle(void)
{
    if (likely(!run.caller) || agent_in_borrowed_process())
        return;
    Misuse suspect = run.suspect;
    run = (CloseRun){0};
    if (suspect.problem)
        report_misuse(&suspect);
}

/* Opening. */

static bool grow_to(int fd)
{
    HOLD_LOCK(LOCK_CHECKS);
    size_t size = align_up((size_t)fd + 1, KIB);
    if (size > table_size && region_reach(REGION_DESCRIPTORS, size * sizeof(Descriptor)))
        table_size = size;
    return size <= table_size;
}

static void note_open(int fd, FILE *owner, const Stack *stack)
{
    if (fd < 0 || fd >= MAX_DESCRIPTORS || agent_in_borrowed_process() ||
        (!entry_of(fd) && (self.locks_held || !grow_to(fd))))
        return;
    *entry_of(fd) = (Descriptor){deed_of(stack), 0, owner, inode_of(fd), agent.pid};
}

/* It is EBADF too to write to what is open for reading. */
static void note_refusal(int fd, const Stack *stack)
{
    const Descriptor *entry = errno == EBADF ? entry_of(fd) : NULL;
    bool is_question = stack->api == API_fstat && fd < STANDARD_STREAMS; /* has somebody closed standard output? */
    if (entry && entry->closed && !is_question && !inode_of(fd) && !agent_in_borrowed_process())
        report_misuse(&(Misuse){PROBLEM_USE_AFTER_CLOSE, fd, entry->opened, entry->closed, stack});
}

/* Their arguments are integers or pointers, or are absent, so they can be passed on as words. */
#define HOOK_AFTER(name, afterwards)                                 \
    HOOK(long, name, long a, long b, long c, long d, long e, long f) \
    {                                                                \
        settle();                                                    \
        long result = REAL(name)(a, b, c, d, e, f);                  \
        const Api api = API_##name;                                  \
        afterwards;                                                  \
        return result;                                               \
    }

#define FAILED ((int)result == -1)
#define USES(fd) (unlikely(FAILED && errno == EBADF) ? note_refusal((int)(fd), CALLER_STACK(api)) : (void)0)
#define OPENS(fd) (FAILED ? (void)0 : note_open((int)(fd), NULL, CALLER_STACK(api)))
#define OPENS_PAIR(pair) (OPENS(FAILED ? 0 : ((int *)(pair))[0]), OPENS(FAILED ? 0 : ((int *)(pair))[1]))
#define OPENS_STREAM (result ? note_open(fileno((FILE *)result), (FILE *)result, CALLER_STACK(api)) : (void)0)
#define OPENS_FOLDER (result ? note_open(dirfd((DIR *)result), NULL, CALLER_STACK(api)) : (void)0)

#define HOOK_OPENING(name) HOOK_AFTER(name, OPENS(result))
#define HOOK_USING(name) HOOK_AFTER(name, USES(a))
#define HOOK_DERIVING(name) HOOK_AFTER(name, (USES(a), OPENS(result)))

/* clang-format off */
OPENING_FUNCTIONS(HOOK_OPENING)
USING_FUNCTIONS(HOOK_USING)
DERIVING_FUNCTIONS(HOOK_DERIVING)
HOOK_AFTER(pipe, OPENS_PAIR(a))
HOOK_AFTER(pipe2, OPENS_PAIR(a))
HOOK_AFTER(socketpair, OPENS_PAIR(d))
HOOK_AFTER(dup2, (USES(a), (int)a == (int)b ? (void)0 : OPENS(b)))
HOOK_AFTER(dup3, (USES(a), OPENS(b)))
HOOK_AFTER(signalfd, (int)a == -1 ? OPENS(result) : USES(a))
HOOK_AFTER(epoll_ctl, (USES(a), USES(c)))
HOOK_AFTER(sendfile, (USES(a), USES(b)))
HOOK_AFTER(fopen, OPENS_STREAM)
HOOK_AFTER(fdopen, OPENS_STREAM)
HOOK_AFTER(freopen, OPENS_STREAM)
HOOK_AFTER(freopen64, OPENS_STREAM)
HOOK_AFTER(tmpfile, OPENS_STREAM)
HOOK_AFTER(popen, OPENS_STREAM)
HOOK_AFTER(opendir, OPENS_FOLDER)
HOOK_AFTER(fdopendir, OPENS_FOLDER)

/* Its other requests are how programs ask whether a number is open. */
HOOK_AFTER(fcntl, (int)b == F_DUPFD || (int)b == F_DUPFD_CLOEXEC ? OPENS(result)
                  : (int)b != F_GETFD && (int)b != F_SETFD && (int)b != F_GETFL ? USES(a) : (void)0)
/* clang-format on */

/* Closing. */

/* Returns the entry as it was. */
static Descriptor note_close(int fd, const Stack *stack)
{
    Descriptor *entry = entry_of(fd);
    if (!entry)
        return (Descriptor){0};
    Descriptor before = {entry->opened, .owner = entry->owner, .pid = entry->pid};
    entry->owner = NULL;
    if (entry->closed && inode_of(fd)) /* it has been opened unseen since */
        entry->opened = 0;
    before.closed = atomic_exchange(&entry->closed, deed_of(stack));
    return before;
}

static void forget(size_t first, size_t last)
{
    for (size_t fd = first; fd <= last && fd < table_size; fd++)
        *entry_of((int)fd) = (Descriptor){0};
}

/* A forked child does well to close what its parent's streams own. */
static bool is_owned(const Descriptor *entry, int fd)
{
    enum { STREAM_MAGIC = 0xfbad };
    Address stream = (Address)entry->owner;
    return stream && fd >= STANDARD_STREAMS && entry->pid == agent.pid &&
           (uint16_t)(peek(stream) >> 16) == STREAM_MAGIC && (int)peek(stream + offsetof(FILE, _fileno)) == fd;
}

static bool is_sweeping(void)
{
    return run.length >= SWEEP_LENGTH || run.misses >= SWEEP_MISSES || (run.length > 1 && run.last < STANDARD_STREAMS);
}

static void extend_run(int fd, Address caller)
{
    int step = (fd > run.last) - (fd < run.last);
    if ((caller != run.caller && fd != run.last + step) || step == 0 || step == -run.step)
        settle();
    run.step = run.caller ? step : 0;
    run.caller = caller;
    run.last = fd;
    run.length++;
}

HOOK(int, close, int fd)
{
    if (fd < 0 || agent_in_borrowed_process())
        return REAL(close)(fd);
    extend_run(fd, (Address)__builtin_return_address(0));
    const Stack *stack = CALLER_STACK(API_close);
    Descriptor before = note_close(fd, stack);
    int result = REAL(close)(fd);
    bool was_closed = result != 0 && errno == EBADF;
    Deed own = deed_of(stack);
    if (entry_of(fd) && was_closed)
        atomic_compare_exchange_strong(&entry_of(fd)->closed, &own, before.closed);
    run.misses += was_closed && !before.closed;
    Problem problem = was_closed              ? (before.closed ? PROBLEM_DOUBLE_CLOSE : PROBLEM_NONE)
                      : is_owned(&before, fd) ? PROBLEM_CLOSE_OWNED
                                              : PROBLEM_NONE;
    if (is_sweeping())
        run.suspect.problem = PROBLEM_NONE;
    else if (problem && !run.suspect.problem)
        run.suspect = (Misuse){problem, fd, before.opened, was_closed ? before.closed : 0, stack};
    return result;
}

/* If close has taken the descriptor from under it, that has been reported. */
#define HOOK_CLOSING(name, Type, descriptor)                              \
    HOOK(int, name, Type *object)                                         \
    {                                                                     \
        settle();                                                         \
        int fd = (descriptor);                                            \
        if (entry_of(fd) && !agent_in_borrowed_process() && inode_of(fd)) \
            note_close(fd, CALLER_STACK(API_##name));                     \
        return REAL(name)(object);                                        \
    }

/* A stream that is bad must fail in libc, where it would have; the descriptor comes first in a DIR. */
HOOK_CLOSING(fclose, FILE, object ? (int)peek((Address)object + offsetof(FILE, _fileno)) : -1)
HOOK_CLOSING(pclose, FILE, object ? (int)peek((Address)object + offsetof(FILE, _fileno)) : -1)
HOOK_CLOSING(closedir, DIR, object ? (int)peek((Address)object) : -1)

HOOK(int, close_range, unsigned first, unsigned last, int flags)
{
    settle();
    if (flags == 0 && !agent_in_borrowed_process())
        forget(first, last);
    return REAL(close_range)(first, last, flags);
}

HOOK(void, closefrom, int first)
{
    settle();
    if (first >= 0 && !agent_in_borrowed_process())
        forget((size_t)first, SIZE_MAX);
    REAL(closefrom)(first);
}

/* Leaks. */

/* The .NET runtime keeps each assembly open for good. */
static bool is_left_open(int fd)
{
    const Descriptor *entry = entry_of(fd);
    return entry->opened && !entry->closed && entry->pid == agent.pid && entry->inode == inode_of(fd) &&
           !checks_caller_is_dotnet(actor_of(entry->opened).stack);
}

static void describe_leak(Record *record, Writer *verdict, const void *fd)
{
    (void)record;
    write_descriptor(verdict, *(const int *)fd);
}

static void report_leaks(void)
{
    for (int fd = STANDARD_STREAMS; agent.options.leaks != LEAKS_OFF && entry_of(fd); fd++) {
        if (!is_left_open(fd))
            continue;
        Report report = report_of_problem(PROBLEM_LEFT_OPEN);
        Actor opener = report.actors[ROLE_OPENED] = actor_of(entry_of(fd)->opened);
        StackId site = (StackId)entry_of(fd)->opened;
        for (int other = fd; entry_of(other); other++) {
            if ((StackId)entry_of(other)->opened == site && is_left_open(other)) {
                report.incident.leak.blocks++;
                entry_of(other)->opened = 0;
            }
        }
        TraceView trace = trace_view_of(opener.stack);
        report.identity = trace_hash(&trace, agent.options.frames);
        report.describe = describe_leak;
        report.facts = &fd;
        report_error(&report);
    }
}

static void after_fork(void)
{
    run = (CloseRun){0};
}

const Check fds_check = {.on = {[CHECK_AFTER_FORK] = after_fork,
                                [CHECK_SETTLE] = settle,
                                [CHECK_CRASH] = settle,
                                [CHECK_FINISH] = report_leaks}};
