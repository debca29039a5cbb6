/* Processes that crash, exit, replace themselves or keep changing. Each prints its ID and acts on a line of input. */
#include "case.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static atomic_int surprises, pollers;

static void await_word(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
    for (int byte = 0; byte != '\n' && byte != EOF;)
        byte = getchar();
}

static pthread_t start(void *(*routine)(void *))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, NULL) == 0);
    return thread;
}

APART static void *polls(void *unused)
{
    struct epoll_event event = {.data.ptr = unused};
    pollers++;
    for (int set = epoll_create1(0);; surprises++)
        epoll_wait(set, &event, 1, -1);
}

static pthread_t start_poller(void)
{
    int before = pollers;
    pthread_t thread = start(polls);
    while (pollers == before)
        sched_yield();
    return thread;
}

APART static void *faults(void *unused)
{
    prctl(PR_SET_NAME, "culprit");
    POKE(OPAQUE((char *)0), 24); // fault
    return unused;
}

static atomic_bool created;

/* Within clone, the stack of its creator cannot be unwound. */
static void *faults_when_created(void *unused)
{
    while (!created)
        sched_yield();
    return faults(unused);
}

CASE(crashes_in_a_new_thread)
{
    start_poller();
    await_word();
    pthread_t thread = start(faults_when_created);
    created = true;
    pthread_join(thread, NULL);
}

static sigjmp_buf recovery;

static void recover(int number)
{
    siglongjmp(recovery, number);
}

CASE(recovers)
{
    signal(SIGSEGV, recover);
    await_word();
    for (volatile int i = 0; i < 100; i++)
        if (sigsetjmp(recovery, 1) == 0)
            faults(NULL);
}

static void give_up(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

CASE(gives_up)
{
    signal(SIGSEGV, give_up);
    await_word();
    faults(NULL);
}

static void *passes(void *unused)
{
    return unused;
}

APART static void *exits(void *unused)
{
    exit(unused ? 1 : (int)strtol(arguments[0], NULL, 10));
}

CASE(exits_in_a_thread)
{
    for (int i = 0; i < 3; i++)
        start_poller();
    await_word();
    pthread_join(start(passes), NULL);
    pthread_join(start(exits), NULL);
}

static void *replaces(void *unused)
{
    execl("/proc/self/exe", "dumped", "crashes_in_a_new_thread", NULL);
    return unused;
}

CASE(execs_in_a_thread)
{
    start_poller();
    pthread_join(start(replaces), NULL);
}

static void filter(unsigned call, unsigned action)
{
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1),
                                  BPF_STMT(BPF_RET, action), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
}

CASE(sandboxed)
{
    filter(SYS_clone, SECCOMP_RET_KILL_PROCESS);
    await_word();
    fork();
}

static void acknowledge(int number)
{
    dprintf(STDOUT_FILENO, "signal %d\n", number);
}

CASE(takes_signals)
{
    signal(SIGUSR1, acknowledge);
    signal(SIGHUP, acknowledge);
    await_word();
}

CASE(ignores_signals)
{
    pthread_t poller = start_poller();
    await_word();
    for (int i = 0; i < 200; i++, sched_yield())
        pthread_kill(poller, SIGWINCH);
    printf("%d surprises\n", surprises);
}

enum { KINDS = 4, HEAP_BYTES = 32 << 20 };

/* Private, shared, not inherited, and wiped in a child. At any moment they are within one of each other. */
volatile long *counters[KINDS];
char *heap;

static void notice(void)
{
    surprises++;
}

static void notice_signal(int number)
{
    (void)number;
    notice();
}

static atomic_bool ended;

static void *await_end(void *unused)
{
    await_word();
    ended = true;
    return unused;
}

/* Those that a system call needs, and the carry flag. */
static bool registers_survive(void)
{
    long a = 1, c = 2, d = 3, si = 4, di = 5, turns = 10000;
    register long r10 __asm__("r10") = 6, r11 __asm__("r11") = 7;
    __asm__ volatile("stc\n 1: dec %7\n jnz 1b\n adc $0, %0"
                     : "+a"(a), "+c"(c), "+d"(d), "+S"(si), "+D"(di), "+r"(r10), "+r"(r11), "+b"(turns));
    return a == 2 && c == 2 && d == 3 && si == 4 && di == 5 && r10 == 6 && r11 == 7;
}

CASE(counts)
{
    for (int i = 0; i < KINDS; i++)
        counters[i] =
            mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | (i == 1 ? MAP_SHARED : MAP_PRIVATE), -1, 0);
    CHECK(madvise((void *)counters[2], 4096, MADV_DONTFORK) == 0 &&
          madvise((void *)counters[3], 4096, MADV_WIPEONFORK) == 0);
    heap = memset(malloc(HEAP_BYTES), 'x', HEAP_BYTES);
    signal(SIGCHLD, notice_signal);
    pthread_atfork(notice, notice, notice);
    start(await_end);
    for (long round = 1; !ended; round++) {
        for (int i = 0; i < KINDS; i++)
            *counters[i] = round;
        surprises += !registers_survive();
    }
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    surprises += sigismember(&mask, SIGINT) || waitpid(-1, NULL, WNOHANG) != -1;
    printf("%d surprises\n", surprises);
}

static void *reports_at_end(void *unused)
{
    await_end(unused);
    printf("%d surprises\ndone\n", surprises);
    exit(0);
}

/* The kernel resumes this call in a way of its own. */
CASE(sleeps)
{
    for (start(reports_at_end);; surprises++)
        sleep(1000);
}

CASE(overflows)
{
    POKE(OPAQUE((char *)malloc(32)), 32); // fault
}

CASE(forks_and_execs)
{
    if (fork() == 0)
        execl("/bin/true", "true", NULL);
    wait(NULL);
}
