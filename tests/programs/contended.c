/* Threads that lose time in known ways. */
#include "served.h"

#include <dlfcn.h>
#include <linux/futex.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

static void *repeat(void *routine)
{
    for (started++;;)
        ((void (*)(void))routine)();
}

static void start(int count, void (*routine)(void), const char *name)
{
    while (count-- > 0)
        start_thread(repeat, (void *)routine, name);
}

APART static void compute(long rounds)
{
    for (volatile long i = 0; i < rounds; i++)
        continue;
}

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;
static int jobs;

APART static void take_job(void)
{
    pthread_mutex_lock(&queue_lock);
    while (jobs == 0)
        pthread_cond_wait(&queue_filled, &queue_lock);
    jobs--;
    pthread_mutex_unlock(&queue_lock);
}

APART static void works(void)
{
    take_job();
    compute(1000000);
}

APART static void produces(void)
{
    usleep(3000);
    pthread_mutex_lock(&queue_lock);
    jobs++;
    pthread_mutex_unlock(&queue_lock);
    pthread_cond_signal(&queue_filled);
}

CASE(pool)
{
    start(6, works, "pool");
    start(1, produces, "producer");
    serve();
}

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

APART static void rehash(void)
{
    compute(2000000);
}

APART static void updates(void)
{
    pthread_mutex_lock(&table_lock);
    rehash();
    pthread_mutex_unlock(&table_lock);
    compute(20000);
}

APART static void updates_in_time(void)
{
    if (pthread_mutex_timedlock(&table_lock, &(struct timespec){time(NULL) + 1000, 0}) != 0)
        surprises++;
    rehash();
    pthread_mutex_unlock(&table_lock);
}

CASE(mutex)
{
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    const char *name = arguments[0] ? arguments[0] : "";
    pthread_mutexattr_setrobust(&kind, strcmp(name, "robust") == 0);
    pthread_mutexattr_setprotocol(&kind, strcmp(name, "inheriting") == 0 ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE);
    pthread_mutex_init(&table_lock, &kind);
    start(4, strcmp(name, "timed") == 0 ? updates_in_time : updates, "updater");
    start(10, works, "pool");
    serve();
}

struct {
    long version;
    pthread_rwlock_t lock;
} settings = {0, PTHREAD_RWLOCK_INITIALIZER};

APART static void reads_settings(void)
{
    pthread_rwlock_rdlock(&settings.lock);
    pause();
}

APART static void writes_settings(void)
{
    pthread_rwlock_wrlock(&settings.lock);
    pause();
}

/* Of the lock's two words to wait on, writers take one and readers the other. */
CASE(rwlock)
{
    start(1, arguments[0] ? reads_settings : writes_settings, "first");
    while (pthread_rwlock_trywrlock(&settings.lock) == 0)
        pthread_rwlock_unlock(&settings.lock);
    start(2, writes_settings, "writer");
    start(arguments[0] ? 0 : 2, reads_settings, "reader");
    serve();
}

/* A fair lock on a bare futex or a condition variable, with names that do not give it away. */
static atomic_uint next_ticket, now_serving;
static pthread_cond_t turn_changed = PTHREAD_COND_INITIALIZER;
static int uses_condition;

APART static void enter(void)
{
    unsigned ticket = next_ticket++;
    if (uses_condition) {
        pthread_mutex_lock(&queue_lock);
        while (now_serving != ticket)
            pthread_cond_wait(&turn_changed, &queue_lock);
        pthread_mutex_unlock(&queue_lock);
    }
    for (unsigned seen; (seen = now_serving) != ticket;)
        syscall(SYS_futex, &now_serving, FUTEX_WAIT_PRIVATE, seen, NULL);
}

APART static void takes_turns(void)
{
    enter();
    compute(3000000);
    pthread_mutex_lock(&queue_lock);
    now_serving++;
    pthread_mutex_unlock(&queue_lock);
    pthread_cond_broadcast(&turn_changed);
    syscall(SYS_futex, &now_serving, FUTEX_WAKE_PRIVATE, 100);
}

CASE(turns)
{
    uses_condition = arguments[0] != NULL;
    start(4, takes_turns, "taker");
    serve();
}

APART static void acquire_row_lock(void)
{
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t granted = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&own);
    pthread_cond_wait(&granted, &own);
}

CASE(rows)
{
    start(3, acquire_row_lock, "client");
    start(5, works, "pool");
    serve();
}

APART static void locks_file(void)
{
    FILE *file = fopen("/proc/self/exe", "r");
    flock(fileno(file), LOCK_EX);
    pause();
}

APART static void flush_log(void)
{
    if (sem_trywait(&gate) == 0)
        usleep(600000);
}

APART static void commits(void)
{
    pthread_mutex_lock(&table_lock);
    flush_log();
    pthread_mutex_unlock(&table_lock);
    compute(100000);
    usleep(1000);
}

CASE(stall)
{
    start(3, commits, "committer");
    start(3, works, "pool");
    start(1, produces, "producer");
    serve();
}

APART static void ticks(void)
{
    struct timespec soon;
    clock_gettime(CLOCK_REALTIME, &soon);
    soon.tv_sec += (soon.tv_nsec += 8000000) / 1000000000;
    soon.tv_nsec %= 1000000000;
    pthread_mutex_lock(&queue_lock);
    pthread_cond_timedwait(&turn_changed, &queue_lock, &soon);
    pthread_mutex_unlock(&queue_lock);
    compute(2000000);
}

CASE(periodic)
{
    start(3, ticks, "ticker");
    serve();
}

CASE(file_lock)
{
    start(3, locks_file, "locker");
    serve();
}

static long milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static atomic_int timeouts;

APART static void polls(void)
{
    struct epoll_event event;
    int set = epoll_create1(0);
    long before = milliseconds();
    surprises += epoll_wait(set, &event, 1, 30) != 0 || milliseconds() - before < 30;
    timeouts++;
    close(set);
}

APART static void naps(void)
{
    surprises += usleep(7000) != 0;
    compute(100000);
}

static int ends[2][2];
static char bytes[16 << 20];
static atomic_int transferred;

APART static void writes_to_pipe(void)
{
    surprises += write(ends[0][1], bytes, sizeof bytes) != sizeof bytes;
    transferred++;
}

APART static void reads_pipe(void)
{
    static char piece[65536];
    surprises += read(ends[0][0], piece, sizeof piece) <= 0;
}

APART static void sends(void)
{
    surprises += send(ends[1][1], bytes, sizeof bytes, 0) != sizeof bytes;
}

APART static void receives_all(void)
{
    static char piece[4 << 20];
    surprises += recv(ends[1][0], piece, sizeof piece, MSG_WAITALL) != sizeof piece;
}

/* If stops kept starting its timeout again, epoll_wait would never return. */
CASE(sensitive)
{
    CHECK(pipe(ends[0]) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends[1]) == 0);
    start(1, polls, "poller");
    start(1, naps, "napper");
    start(1, writes_to_pipe, "writer");
    start(1, reads_pipe, "reader");
    start(1, sends, "sender");
    start(1, receives_all, "receiver");
    serve();
    CHECK(timeouts > 1);
}

static void keep_to_processor(int number)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(number, &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
}

APART static void hogs(void)
{
    compute(1000000);
}

/* Once the transfers are under way, their threads get only what others leave of one processor. */
CASE(starved)
{
    CHECK(pipe(ends[0]) == 0);
    keep_to_processor(sched_getcpu());
    pthread_t writer, reader;
    CHECK(pthread_create(&writer, NULL, repeat, (void *)writes_to_pipe) == 0);
    CHECK(pthread_create(&reader, NULL, repeat, (void *)reads_pipe) == 0);
    while (transferred < 2)
        sched_yield();
    start(nice(0) > 10 ? 40 : 1, hogs, "hog"); /* a nice one weighs hardly more than an idle one */
    CHECK(pthread_setschedparam(writer, SCHED_IDLE, &(struct sched_param){0}) == 0);
    CHECK(pthread_setschedparam(reader, SCHED_IDLE, &(struct sched_param){0}) == 0);
    serve();
}

APART static void runs_plugin(void)
{
    sem_wait(&gate);
    double (*function)(double, double) = (double (*)(double, double))dlsym(dlopen("libm.so.6", RTLD_NOW), "pow");
    puts("loaded");
    fflush(stdout);
    for (volatile double x = 1;;)
        x = function(1.0001, x);
}

CASE(plugin)
{
    start(1, runs_plugin, "loader");
    serve();
}

CASE(brief)
{
    while (clock() < CLOCKS_PER_SEC / 4)
        compute(1000000);
    puts("done");
    exit(3);
}
