/* Programs to set breakpoints in. */
#include "case.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone))

static atomic_long total;

APART int add(int left, int right)
{
    int sum = left + right;
    total += sum; // summed
    return sum;
}

static inline __attribute__((always_inline)) void tally(int amount)
{
    total += OPAQUE(amount);
}

APART int descend(int depth)
{
    return depth ? 1 + OPAQUE(descend(depth - 1)) : 100; // NOLINT
}

static void ignore(int number)
{
    (void)number;
}

CASE(plain)
{
    add(OPAQUE(2), OPAQUE(3)); // first call
    tally(1);
    add(OPAQUE(20), OPAQUE(30));
    tally(2);
    descend(OPAQUE(3));
    signal(SIGUSR1, ignore);
    raise(SIGUSR1);
    if (arguments[0])
        free(((char *(*)(const char *))dlsym(dlopen(arguments[0], RTLD_NOW), "plugin_copy"))("text"));
    exit(getchar() == EOF ? 7 : 8);
}

CASE(crash)
{
    *OPAQUE((volatile int *)NULL) = 1; // crash
}

/* Each instruction of it is hard to step over. It copies `size` bytes, and returns the flags. */
long awkward(void *to, const void *from, long unused, size_t size);
__asm__(
    ".globl awkward\n .type awkward, @function\n awkward: .cfi_startproc\n"
    "rep movsb\n mov $39, %eax\n syscall\n pushf\n .cfi_adjust_cfa_offset 8\n pop %rax\n .cfi_adjust_cfa_offset -8\n"
    "ret\n .cfi_endproc\n .size awkward, . - awkward");

CASE(instructions)
{
    char copy[8];
    CHECK(!(awkward(copy, "1234567", 0, sizeof copy) & 0x100) && strcmp(copy, "1234567") == 0);
}

static void *call_for_ever(void *unused)
{
    for (int i = 0;; i = (i + 1) % 1000) {
        CHECK(add(OPAQUE(i), OPAQUE(1)) == i + 1);
        if (i % 100 == 0)
            sched_yield();
    }
    return unused;
}

static void await_success(int child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* Children meet the function too: with memory of their own, and with ours. */
static void start_children(void)
{
    int child = fork();
    if (child == 0)
        _exit(add(OPAQUE(1), OPAQUE(-1)));
    await_success(child);
    if ((child = vfork()) == 0)            // NOLINT
        _exit(add(OPAQUE(1), OPAQUE(-1))); // NOLINT
    await_success(child);
    CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, NULL) == 0);
    await_success(child);
}

CASE(children)
{
    start_children();
    add(OPAQUE(4), OPAQUE(4));
}

static void *start_for_ever(void *unused)
{
    for (pthread_t thread;; pthread_join(thread, NULL)) {
        start_children();
        CHECK(pthread_create(&thread, NULL, (void *(*)(void *))descend, NULL) == 0);
    }
    return unused;
}

/* With "idle" no thread calls the function. */
CASE(busy)
{
    pthread_t thread;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    for (int i = 0; !arguments[0] && i < 3; i++)
        CHECK(pthread_create(&thread, NULL, i ? call_for_ever : start_for_ever, NULL) == 0);
    printf("%d\n", getpid());
    fflush(stdout);
    while (getchar() != EOF)
        printf("%d\n", add(OPAQUE(40), OPAQUE(2))), fflush(stdout);
}
