/* Threads that wait in known ways. */
#include "served.h"

#include <alloca.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

static void *begin(void *routine)
{
    return ((void *(*)(void))routine)();
}

static void start(void *(*routine)(void), const char *name)
{
    start_thread(begin, (void *)routine, name);
}

APART static void *locks(void)
{
    started++;
    pthread_mutex_lock(&held);
    return NULL;
}

APART static void *accepts(void)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&(struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}}, 16) == 0);
    CHECK(listen(listener, 1) == 0);
    for (started++;; surprises++)
        accept(listener, NULL, NULL);
}

/* With alloca, its caller can be found only through the frame pointer. */
APART static void poll_for(int timeout)
{
    struct epoll_event *events = OPAQUE((struct epoll_event *)alloca(OPAQUE(64)));
    int set = epoll_create1(0);
    for (started++;; surprises++)
        epoll_wait(set, events, 1, timeout);
}

APART static void *polls(void)
{
    poll_for(-1);
    return NULL;
}

APART static void *polls_with_timeout(void)
{
    poll_for(1000000);
    return NULL;
}

APART static void *writes_much(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    char *bytes = OPAQUE((char *)alloca(OPAQUE(1 << 20)));
    for (started++;; surprises++)
        OPAQUE(write(ends[1], memset(bytes, 0, 1 << 20), 1 << 20));
}

APART static void in_handler(int number)
{
    (void)number;
    for (started++;; surprises++)
        pause();
}

APART static void *is_signalled(void)
{
    static char stack[65536];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    return NULL;
}

APART static void *reads_the_clock(void)
{
    struct timespec now;
    for (started++;;)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

CASE(at_rest)
{
    pthread_mutex_lock(&held);
    for (int i = 0; i < 3; i++)
        start(locks, "locker");
    start(accepts, "listener");
    start(polls, "poller");
    start(is_signalled, "\033[2Jhandler");
    serve();
}

CASE(sensitive)
{
    start(polls, "poller");
    start(polls_with_timeout, "timed");
    start(writes_much, "writer");
    serve();
}

CASE(busy)
{
    start(reads_the_clock, "clock");
    serve();
}

static void *pass(void *unused)
{
    return unused;
}

APART static void *spawns(void)
{
    pthread_t thread;
    for (started++;; pthread_join(thread, NULL))
        CHECK(pthread_create(&thread, NULL, pass, NULL) == 0);
}

APART static void *serves(void)
{
    started++;
    serve();
    exit(0);
}

CASE(without_a_main_thread)
{
    start(spawns, "spawner");
    start(serves, "server");
    pthread_exit(NULL);
}

/* The parent of vfork sleeps uninterruptibly. */
APART static void *waits_for_child(void)
{
    started++;
    if (vfork() == 0) {                   // NOLINT
        prctl(PR_SET_PDEATHSIG, SIGKILL); // NOLINT
        pause();
    }
    return NULL;
}

CASE(uninterruptible)
{
    start(waits_for_child, "parent");
    serve();
}

CASE(crowd)
{
    pthread_mutex_lock(&held);
    for (long i = strtol(arguments[0], NULL, 10); i > 0; i--)
        start(locks, "locker");
    serve();
}

char *sparse, *secret, *shared, *hidden, *on_heap;
int changed = 1;

static char *map(size_t size, int flags, const char *word)
{
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
    CHECK(start != MAP_FAILED);
    for (size_t i = 0; word[i]; i++)
        start[i] = start[size - 100 + i] = (char)(word[i] - 'a' + 'A');
    return start;
}

CASE(with_memory)
{
    sparse = map(4UL << 30, MAP_PRIVATE, "sparse");
    shared = map(1UL << 30, MAP_SHARED, "shared");
    CHECK(madvise(secret = map(4096, MAP_PRIVATE, "undumpable"), 4096, MADV_DONTDUMP) == 0);
    CHECK(mprotect(hidden = map(4096, MAP_PRIVATE, "hidden"), 4096, PROT_NONE) == 0);
    on_heap = strdup("heap");
    changed = 2;
    serve();
}

/* More segments than an ELF header can count. */
CASE(scattered)
{
    const size_t step = 512 << 10, count = 33000;
    sparse = map(count * step, MAP_PRIVATE, "sparse");
    CHECK(madvise(sparse, count * step, MADV_NOHUGEPAGE) == 0);
    for (size_t i = 1; i < count; i++)
        sparse[i * step] = 'x';
    serve();
}

static atomic_int signals;

static void count_signal(int number)
{
    (void)number;
    signals++;
}

/* Real-time signals are queued, so each one that is sent has to arrive, before the call that sends it returns. */
APART static void *signals_itself(void)
{
    signal(SIGRTMIN, count_signal);
    started++;
    for (int sent = 1;; sent++)
        if (raise(SIGRTMIN) != 0 || signals != sent)
            surprises++, signals = sent;
}

CASE(signalled)
{
    start(signals_itself, "signalled");
    serve();
}
