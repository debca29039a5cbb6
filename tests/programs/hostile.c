/* What breaks other heap checkers. Each case is correct. Given the argument "bug", it makes one use after free at its
 * most awkward moment, to show that checking is still on there. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "case.h"

static void work(void)
{
    for (size_t size = 1; size < 5000; size *= 3)
        free(memset(OPAQUE(malloc(size)), 1, size));
}

static int wants_bug(void)
{
    return arguments[0] && strcmp(arguments[0], "bug") == 0;
}

__attribute__((noinline)) static void maybe_bug(void)
{
    work();
    if (!wants_bug())
        return;
    char *block = OPAQUE(malloc(32));
    free(OPAQUE(block));
    (void)PEEK(block, 0);
    OPAQUE(strlen(block));
}

static void wait_for(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && (wants_bug() || status == 0));
}

static void in_thread(void *(*routine)(void *))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static char *early;

static void before_constructors(int argc, char **argv)
{
    early = strdup("early");
    arguments = argv + 2;
    if (argc > 1 && strcmp(argv[1], "allocation_before_constructors") == 0)
        maybe_bug();
}
__attribute__((section(".preinit_array"), used)) static void (*preinit)(int, char **) = before_constructors;

CASE(allocation_before_constructors)
{
    free(early);
}

CASE(allocation_inside_dlsym)
{
    CHECK(!dlsym(RTLD_NEXT, "no_such_symbol") && strstr(dlerror(), "no_such_symbol") && !dlerror());
    void *(*next_malloc)(size_t) = dlsym(RTLD_NEXT, "malloc");
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    free(next_malloc(10));
    free(((void *(*)(size_t))dlsym(libc, "malloc"))(10));
    ((void (*)(void *))dlsym(libc, "free"))(malloc(10));
    CHECK(((size_t(*)(const char *))dlsym(libc, "strlen"))("four") == 4);
    maybe_bug();
}

static pthread_key_t key;

static void destructor(void *round)
{
    work();
    if ((long)round < 3)
        pthread_setspecific(key, (char *)round + 1);
    else
        maybe_bug();
}

static void *set_key(void *unused)
{
    pthread_setspecific(key, (void *)1);
    return unused;
}

CASE(thread_exit_destructors)
{
    pthread_key_create(&key, destructor);
    for (int i = 0; i < 100; i++)
        in_thread(set_key);
}

static atomic_int stop;

static void *allocate_until_stopped(void *unused)
{
    while (!stop) {
        work();
        fclose(fopen("/dev/null", "r"));
        fflush(NULL);
    }
    return unused;
}

CASE(fork_while_threads_allocate)
{
    pthread_t threads[3];
    pthread_atfork(work, work, work);
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, allocate_until_stopped, NULL);
    for (int i = 0; i < 30; i++) {
        pid_t child = fork();
        if (child == 0) {
            for (int k = 0; k < 100; k++)
                work();
            maybe_bug();
            _exit(0);
        }
        wait_for(child);
    }
    stop = 1;
}

CASE(exit_while_threads_allocate)
{
    pthread_t thread;
    for (int i = 0; i < 4; i++)
        pthread_create(&thread, NULL, allocate_until_stopped, NULL);
    for (int i = 0; i < 3000; i++)
        work();
    maybe_bug();
}

CASE(just_maybe_bug)
{
    maybe_bug();
}

#define SELF_AGAIN ((char *[]){"hostile", "just_maybe_bug", arguments[0], NULL})

static sigjmp_buf recovery;
static void *volatile fault_address;

static void recover(int number, siginfo_t *info, void *context)
{
    fault_address = info->si_addr;
    siglongjmp(recovery, number + !context);
}

static void check_recovery(void)
{
    for (volatile long address = 8; address < 32; address += 8) {
        if (sigsetjmp(recovery, 1) == 0)
            POKE(address, 0);
        CHECK(fault_address == (void *)address);
    }
}

CASE(vfork_and_exec)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = recover, .sa_flags = SA_SIGINFO}, NULL);
    pid_t child = vfork();
    if (child == 0) {
        signal(SIGSEGV, SIG_DFL);
        execv("/proc/self/exe", SELF_AGAIN);
        _exit(1);
    }
    wait_for(child);
    check_recovery();
}

CASE(spawn_with_empty_environment)
{
    pid_t child;
    CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, SELF_AGAIN, (char *[]){NULL}) == 0);
    wait_for(child);
}

static ucontext_t scheduler, fibers[200];

static void fiber(int index)
{
    work();
    swapcontext(&fibers[index], &scheduler);
    maybe_bug();
}

CASE(fibers_with_small_stacks)
{
    enum { STACK = 16384 };
    for (int i = 0; i < 200; i++) {
        char *stack = mmap(NULL, STACK + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(stack, 4096, PROT_NONE);
        getcontext(&fibers[i]);
        fibers[i].uc_stack = (stack_t){.ss_sp = stack + 4096, .ss_size = STACK};
        fibers[i].uc_link = &scheduler;
        sigfillset(&fibers[i].uc_sigmask);
        makecontext(&fibers[i], (void (*)(void))fiber, 1, i);
    }
    for (int i = 0; i < 400; i++)
        swapcontext(&scheduler, &fibers[i % 200]);
}

static pthread_barrier_t barrier;

static void *meet(void *unused)
{
    work();
    if (pthread_barrier_wait(&barrier) != 0)
        maybe_bug();
    return unused;
}

CASE(thousands_of_threads)
{
    enum { COUNT = 3000 };
    static pthread_t threads[COUNT];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 32768);
    pthread_barrier_init(&barrier, NULL, COUNT);
    for (int i = 0; i < COUNT; i++)
        CHECK(pthread_create(&threads[i], &small, meet, NULL) == 0);
    for (int i = 0; i < COUNT; i++)
        pthread_join(threads[i], NULL);
}

static void *check_blocked(void *unused)
{
    sigset_t seen;
    pthread_sigmask(SIG_BLOCK, NULL, &seen);
    CHECK(sigismember(&seen, SIGSEGV) && sigismember(&seen, SIGTERM));
    maybe_bug();
    return unused;
}

CASE(threads_that_block_all_signals)
{
    sigset_t all, old, seen;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    in_thread(check_blocked);
    raise(SIGBUS);
    CHECK(sigpending(&seen) == 0 && sigismember(&seen, SIGBUS));
    signal(SIGBUS, SIG_IGN);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    pthread_sigmask(SIG_BLOCK, NULL, &seen);
    CHECK(!sigismember(&seen, SIGSEGV) && !sigismember(&seen, SIGBUS));
}

static void bug_in_handler(int number)
{
    OPAQUE(number);
    maybe_bug();
}

CASE(handler_that_blocks_all_signals)
{
    struct sigaction action = {.sa_handler = bug_in_handler}, seen;
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    CHECK(sigaction(SIGUSR1, NULL, &seen) == 0 && sigismember(&seen.sa_mask, SIGSEGV));
    raise(SIGUSR1);
}

CASE(own_fault_handler)
{
    static char stack[65536];
    struct sigaction action = {.sa_sigaction = recover, .sa_flags = SA_SIGINFO | SA_ONSTACK}, seen;
    stack_t old;
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, &old) == 0 && old.ss_flags == SS_DISABLE);
    CHECK(sigaction(SIGSEGV, &action, &seen) == 0 && seen.sa_handler == SIG_DFL);
    CHECK(sigaction(SIGSEGV, NULL, &seen) == 0 && seen.sa_sigaction == recover && (seen.sa_flags & SA_ONSTACK));
    check_recovery();
    char *page = valloc(4096);
    mprotect(page, 4096, PROT_READ);
    if (sigsetjmp(recovery, 1) == 0)
        POKE(page, 5);
    CHECK(fault_address == page + 5);
    maybe_bug();
    CHECK(signal(SIGSEGV, SIG_DFL) == (sighandler_t)(void *)recover);
}

static void *use_tiny_alternate_stack(void *unused)
{
    static char stack[4096];
    stack_t seen;
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0 || errno == ENOMEM);
    CHECK(sigaltstack(NULL, &seen) == 0 && (seen.ss_sp == stack || errno == ENOMEM));
    maybe_bug();
    pthread_barrier_wait(&barrier);
    pause();
    return unused;
}

CASE(tiny_alternate_stack)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, use_tiny_alternate_stack, NULL);
    pthread_barrier_wait(&barrier);
}

CASE(closed_descriptors_and_new_directory)
{
    fflush(stdout);
    CHECK(chdir("/") == 0 && setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    closefrom(0);
    maybe_bug();
    _exit(0);
}

CASE(dropped_privileges)
{
    CHECK(getuid() != 0 || (setgid(65534) == 0 && setuid(65534) == 0));
    pid_t child = fork();
    if (child == 0)
        _exit(execv("/proc/self/exe", SELF_AGAIN));
    wait_for(child);
}

CASE(limited_address_space)
{
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){300 << 20, 300 << 20}) == 0);
    CHECK(OPAQUE(malloc(400 << 20)) == NULL && errno == ENOMEM);
    for (size_t megabytes = 180; megabytes < 200; megabytes++)
        free(memset(OPAQUE(malloc(megabytes << 20)), 1, 10));
    CHECK(mmap(NULL, 200 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    maybe_bug();
}

static atomic_int ticks;

static void allocate_in_handler(int number)
{
    free(OPAQUE(malloc(number)));
    ticks++;
}

/* Not correct, strictly, and not safe with glibc's own allocator; but programs do it. */
CASE(unsafe_allocation_in_signal_handlers)
{
    signal(SIGALRM, allocate_in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    while (ticks < 1000)
        work();
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    maybe_bug();
}
