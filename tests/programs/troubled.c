/* Processes that have one thing wrong. Each prints its process ID once it has, and ends with its input. */
#include "case.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, ledger = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t rates = PTHREAD_RWLOCK_INITIALIZER;
char banner[] = "a banner that <b>stays</b> text";
const char *motto = "kept in the file";
enum { KEPT = 2000 };
void *kept[KEPT];
static pthread_barrier_t all_hold;

static void serve(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
    while (getchar() != EOF)
        puts("alive"), fflush(stdout);
}

static pthread_t start(void *(*routine)(void *), const char *name)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, NULL) == 0);
    pthread_setname_np(thread, name);
    return thread;
}

APART static void *transfer(void *unused)
{
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&all_hold);
    pthread_mutex_lock(&ledger); // transfer
    return unused;
}

APART static void *transfer_in_time(void *unused)
{
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&all_hold);
    pthread_mutex_timedlock(&ledger, &(struct timespec){time(NULL) + 1000, 0});
    return unused;
}

APART static void *audit(void *unused)
{
    pthread_mutex_lock(&ledger);
    pthread_barrier_wait(&all_hold);
    pthread_mutex_lock(&accounts);
    return unused;
}

APART static void *report(void *unused)
{
    pthread_mutex_lock(&accounts);
    return unused;
}

CASE(deadlock)
{
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    if (arguments[0] && strcmp(arguments[0], "inheriting") == 0)
        pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&accounts, &kind);
    pthread_mutex_init(&ledger, &kind);
    pthread_barrier_init(&all_hold, NULL, 3);
    start(arguments[0] && strcmp(arguments[0], "timed") == 0 ? transfer_in_time : transfer, "transfer");
    start(audit, "</script>\033[2J");
    pthread_barrier_wait(&all_hold);
    start(report, "report");
    serve();
}

APART static void *revalue(void *unused)
{
    pthread_rwlock_wrlock(&rates);
    pthread_barrier_wait(&all_hold);
    pthread_join(start(report, "report"), NULL);
    return unused;
}

APART static void *quote(void *unused)
{
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&all_hold);
    pthread_rwlock_rdlock(&rates);
    return unused;
}

CASE(ring)
{
    pthread_barrier_init(&all_hold, NULL, 3);
    start(revalue, "revalue");
    start(quote, "quote");
    pthread_barrier_wait(&all_hold);
    serve();
}

APART static void *lock_twice(void *unused)
{
    report(unused);
    return report(unused);
}

CASE(relock)
{
    start(lock_twice, "relock");
    serve();
}

CASE(overwritten)
{
    memset(&accounts, 1, 1);
    printf("%d\n", getpid());
    fflush(stdout);
    report(NULL);
}

CASE(orphan)
{
    pthread_join(start(report, "brief"), NULL);
    start(report, "report");
    serve();
}

CASE(contention)
{
    pthread_mutex_lock(&accounts);
    for (int i = 0; i < 5; i++)
        start(report, "report");
    serve();
}

static pthread_mutex_t *shared;

APART static void *lock_shared(void *unused)
{
    pthread_mutex_lock(shared);
    return unused;
}

APART static void *lock_file(void *unused)
{
    flock(open(arguments[0], O_RDONLY), LOCK_EX);
    return unused;
}

/* The child holds both, and ends with its parent. */
CASE(other_process)
{
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    shared = mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutex_init(shared, &kind);
    int ready[2], alive[2];
    char byte = 0;
    CHECK(pipe(ready) == 0 && pipe(alive) == 0);
    if (fork() == 0) {
        lock_file(lock_shared(NULL));
        close(alive[1]);
        _exit(write(ready[1], &byte, 1) + read(alive[0], &byte, 1) < 0);
    }
    CHECK(read(ready[0], &byte, 1) == 1);
    start(lock_shared, "shared");
    start(lock_file, "file");
    serve();
}

APART static void *lose(void *unused)
{
    for (int i = 0; i < 100; i++)
        strcpy(OPAQUE((char *)malloc(200)), "lost"); // NOLINT
    return unused;
}

APART static void wipe(void)
{
    char used[16384];
    memset(OPAQUE(&used[0]), 0, sizeof used);
}

CASE(leak)
{
    kept[0] = malloc(200);
    lose(NULL);
    wipe();
    serve();
}

APART static void **hide_in_page(void)
{
    void **page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = malloc(300);
    return page;
}

APART static void hide_in_kernel(void)
{
    struct epoll_event event = {EPOLLIN, {.ptr = malloc(400)}};
    CHECK(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
}

APART static void *hide_in_vector(void *unused)
{
    __asm__ volatile("movq %%rax, %%xmm9;"
                     "xor %%eax, %%eax; xor %%ecx, %%ecx; xor %%edx, %%edx; xor %%esi, %%esi; xor %%r8d, %%r8d;"
                     "xor %%r9d, %%r9d; xor %%r10d, %%r10d; lea -128(%%rsp), %%rdi; mov $16, %%cl; rep stosq;"
                     "movb $1, %0; 1: pause; jmp 1b"
                     : "=m"(kept[0])
                     : "a"(malloc(500)));
    return unused;
}

/* Each block has one pointer, in an odd place. */
CASE(hidden)
{
    mprotect(hide_in_page(), 4096, PROT_NONE);
    hide_in_kernel();
    if (arguments[0])
        madvise(hide_in_page(), 4096, MADV_DONTDUMP);
    start(hide_in_vector, "vector");
    while (!*(void *volatile *)kept)
        continue;
    wipe();
    serve();
}

APART static void *keep_one(void *unused)
{
    kept[0] = malloc(100);
    pthread_barrier_wait(&all_hold);
    pause();
    return unused;
}

/* The other thread's tcache stays behind, empty. */
CASE(forked)
{
    pthread_barrier_init(&all_hold, NULL, 2);
    start(keep_one, "keeper");
    pthread_barrier_wait(&all_hold);
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        serve();
    }
    wait(NULL);
}

APART static void *churn(void *unused)
{
    for (;;)
        free(OPAQUE(malloc(5000)));
    return unused;
}

CASE(busy_leak)
{
    lose(NULL);
    wipe();
    start(churn, "churn");
    serve();
}

CASE(corruption)
{
    for (int i = 0; i < 10; i++)
        kept[i] = malloc(72);
    memset(OPAQUE(kept[4]), 'A', OPAQUE(80));
    serve();
}

CASE(fragmentation)
{
    static void *large[KEPT];
    for (size_t i = 0; i < KEPT; i++) {
        large[i] = memset(malloc(60000), 1, 60000);
        kept[i] = malloc(24);
    }
    for (size_t i = 0; i < KEPT; i++)
        free(large[i]);
    if (arguments[0])
        malloc_trim(0);
    serve();
}

CASE(descriptors)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 100});
    while (open("/dev/null", O_RDONLY) < 90)
        continue;
    serve();
}

CASE(healthy)
{
    for (int i = 0; i < 100; i++)
        kept[i] = malloc(1000);
    serve();
}
