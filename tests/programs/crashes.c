/* Ways to crash, and hard places to do it in. */
#include "case.h"

#include <assert.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static sem_t ready;

APART static void fault(void)
{
    POKE(OPAQUE((char *)NULL), 16); // faults
}

static pthread_t start(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
    return thread;
}

static void forbid(int call, unsigned action)
{
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, action),
                                 BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}) == 0);
}

CASE(null_write)
{
    fault();
}

CASE(read_only)
{
    POKE(OPAQUE((char *)"constant"), 0);
}

CASE(unmapped)
{
    PEEK(OPAQUE((char *)0x123456789000), 0);
}

CASE(no_address)
{
    PEEK(OPAQUE((char *)0x4141414141414141), 0);
}

CASE(beyond_the_file)
{
    PEEK(mmap(NULL, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0), 0);
}

CASE(divide)
{
    printf("%d\n", OPAQUE(7) / OPAQUE(0));
}

CASE(trap)
{
    __builtin_trap();
}

CASE(breakpoint)
{
    __asm__ volatile("int3");
}

CASE(forbidden_call)
{
    forbid(SYS_getppid, SECCOMP_RET_TRAP);
    getppid();
}

CASE(aborts)
{
    abort();
}

CASE(assertion)
{
    assert(OPAQUE(1) == 2);
}

CASE(null_call)
{
    OPAQUE((void (*)(void))NULL)();
}

CASE(wild_call)
{
    OPAQUE((void (*)(void))0x123456789000)();
}

CASE(smashed_stack)
{
    memset(OPAQUE((char *)__builtin_frame_address(0)), 'A', 256);
}

/* The word on top of the stack follows a call that has returned long before. */
CASE(wild_return)
{
    __asm__ volatile("andq $-16, %rsp\n call 1f\n"
                     "1: pushq (%rsp)\n movq $0x123456789000, %rax\n pushq %rax\n ret");
}

static void give_up(int number)
{
    signal(number, SIG_DFL);
    free(OPAQUE((char *)malloc(8)) + 1);
}

CASE(null_call_into_a_handler)
{
    signal(SIGSEGV, give_up);
    OPAQUE((void (*)(void))NULL)();
}

CASE(wild_stack_pointer)
{
    __asm__ volatile("movq $0x123456789000, %rsp\n pushq %rax");
}

APART static int ping(int depth);

APART static int pong(int depth)
{
    return OPAQUE(ping(depth + 1)) + 1;
}

APART static int ping(int depth)
{
    return OPAQUE(depth) < 0 ? 0 : OPAQUE(pong(depth + 1)) + 2;
}

static void *recurse(void *unused)
{
    ping(0);
    return unused;
}

CASE(overflow)
{
    recurse(NULL);
}

CASE(overflow_in_thread)
{
    pthread_join(start(recurse, NULL), NULL);
}

static void *set_key(void *key)
{
    pthread_setspecific(*(pthread_key_t *)key, key);
    return NULL;
}

CASE(overflow_in_a_destructor)
{
    pthread_key_t key;
    pthread_key_create(&key, (void (*)(void *))(void (*)(void))recurse);
    pthread_join(start(set_key, &key), NULL);
}

CASE(overflow_in_c11_thread)
{
    thrd_t thread;
    thrd_create(&thread, (thrd_start_t)(void (*)(void))recurse, NULL);
    thrd_join(thread, NULL);
}

CASE(overflow_in_fiber)
{
    static ucontext_t home, fiber;
    char *stack = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack, 4096, PROT_NONE);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = 1 << 16};
    makecontext(&fiber, (void (*)(void))recurse, 1, NULL);
    swapcontext(&home, &fiber);
}

APART static int wander(unsigned state)
{
    state = state * 1103515245 + 12345;
    if (OPAQUE(0))
        return 0;
    return state >> 20 & 1 ? OPAQUE(wander(state)) + 1 : OPAQUE(wander(state + 7) * 3);
}

CASE(overflow_without_a_cycle)
{
    wander(1);
}

CASE(overflow_by_one_frame)
{
    volatile char huge[OPAQUE(1 << 28)];
    huge[0] = 1;
}

static void exit_at_once(int number)
{
    (void)number;
    _exit(3);
}

CASE(overflow_with_a_handler_that_has_no_stack)
{
    signal(SIGSEGV, exit_at_once);
    recurse(NULL);
}

static void *pause_for_ever(void *name)
{
    prctl(PR_SET_NAME, name);
    sem_post(&ready);
    for (;;)
        pause();
}

static void start_idlers(long count)
{
    for (long i = 0; i < count; i++) {
        start(pause_for_ever, "idler");
        sem_wait(&ready);
    }
}

CASE(among_threads)
{
    start_idlers(strtol(arguments[0], NULL, 10));
    fault();
}

static pthread_barrier_t together;

static void *fault_together(void *unused)
{
    pthread_barrier_wait(&together);
    fault();
    return unused;
}

CASE(all_at_once)
{
    pthread_barrier_init(&together, NULL, 17);
    for (int i = 0; i < 16; i++)
        start(fault_together, NULL);
    fault_together(NULL);
}

CASE(inside_malloc)
{
    start_idlers(1); /* so that malloc takes its lock */
    char *block = malloc(2000);
    memset(OPAQUE(block), 0xff, 2100);
    free(OPAQUE(malloc(50000)));
}

static int hold_the_loader(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    flockfile(stdout);
    flockfile(stderr);
    pause_for_ever("hog");
    return 0;
}

static void *hog(void *unused)
{
    dl_iterate_phdr(hold_the_loader, NULL);
    return unused;
}

/* Another thread holds the locks of the loader and the streams, and any request for memory is fatal. */
CASE(with_nothing_to_lean_on)
{
    start(hog, NULL);
    sem_wait(&ready);
    forbid(SYS_mmap, SECCOMP_RET_KILL_PROCESS);
    forbid(SYS_brk, SECCOMP_RET_KILL_PROCESS);
    fault();
}

CASE(leak_where_ptrace_is_fatal)
{
    forbid(SYS_ptrace, SECCOMP_RET_KILL_PROCESS);
    start_idlers(2);
    for (int i = 0; i < 10; i++)
        OPAQUE(malloc(1234));
}

CASE(inside_the_loader)
{
    dlsym(OPAQUE((void *)0x1000), "anything");
}

CASE(no_descriptors)
{
    start_idlers(1);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32});

    while (open("/dev/null", O_RDONLY) >= 0)
        continue;
    fault();
}

CASE(full_disk)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
    fault();
}

CASE(blocked_stderr)
{
    int ends[2];
    CHECK(pipe2(ends, O_NONBLOCK) == 0);
    while (write(ends[1], cases, 1024) > 0)
        continue;
    fcntl(ends[1], F_SETFL, 0);
    dup2(ends[1], STDERR_FILENO);
    fault();
}

/* It rings while the reporter waits for room. */
CASE(alarm_during_the_report)
{
    ualarm(500000, 0);
    blocked_stderr();
}

CASE(with_the_signal_really_blocked)
{
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(long){-1}, NULL, 8);
    fault();
}

CASE(broken_stderr)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    close(ends[0]);
    dup2(ends[1], STDERR_FILENO);
    fault();
}

/* The reporter follows this pointer. */
CASE(fault_in_the_reporter)
{
    *(void **)dlvsym(RTLD_DEFAULT, "__abort_msg", "GLIBC_PRIVATE") = (void *)0x123456789000;
    abort();
}

/* Each of the reporter's attempts to open a file is a new crash. */
CASE(traps_for_the_reporter)
{
    forbid(SYS_openat, SECCOMP_RET_TRAP);
    fault();
}

static sigjmp_buf back;

static void answer(int number)
{
    const char *how = arguments[0];
    if (strcmp(how, "jump") == 0)
        siglongjmp(back, 1);
    if (strcmp(how, "exit") == 0)
        exit(3);
    if (strcmp(how, "_exit") == 0)
        _exit(3);
    if (strcmp(how, "abort") == 0)
        abort();
    if (strcmp(how, "sigkill") == 0)
        kill(getpid(), SIGKILL);
    if (strcmp(how, "sigterm") == 0)
        raise(SIGTERM);
    if (strcmp(how, "probe") == 0) { /* as the JVM does while it writes its own report */
        arguments[0] = "jump";
        sigprocmask(SIG_SETMASK, &(sigset_t){{0}}, NULL);
        if (sigsetjmp(back, 1) == 0)
            PEEK(OPAQUE((char *)8), 0);
        abort();
    }
    if (strcmp(how, "fault") == 0)
        PEEK(OPAQUE((char *)8), 0);
    if (strcmp(how, "fork") == 0 && fork() == 0) /* as one that starts a debugger does */
        execl("/bin/true", "true", NULL);
    wait(NULL);
    signal(number, SIG_DFL);
    sigset_t all;
    sigfillset(&all);
    if (strcmp(how, "unblock") == 0)
        sigprocmask(SIG_UNBLOCK, &all, NULL);
    if (strcmp(how, "raise") == 0 || strcmp(how, "unblock") == 0)
        raise(number);
    if (strcmp(how, "kill") == 0) {
        kill(getpid(), number);
        pause();
    }
    if (strcmp(how, "unblock") == 0)
        _exit(4);
}

static void *fault_with_handler(void *unused)
{
    if (sigsetjmp(back, 1) == 0)
        fault();
    return unused;
}

APART static void exit_from_deep(int depth)
{
    volatile char room[1024];
    if (depth == 0)
        exit(0);
    exit_from_deep(depth - 1);
    room[0] = 0;
}

CASE(handled)
{
    signal(SIGSEGV, answer);
    pthread_join(start(fault_with_handler, NULL), NULL);
    fault_with_handler(NULL);
    exit_from_deep(20);
}

static void do_nothing(int number)
{
    (void)number;
}

CASE(abort_with_a_handler)
{
    signal(SIGABRT, do_nothing);
    raise(SIGABRT);
    puts("survived raise");
    fflush(stdout);
    abort();
}

static char *barrier_page;
static volatile long handler_depth;

static void open_page(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    handler_depth = (char *)__builtin_frame_address(0) - (char *)info->si_addr;
    mprotect(barrier_page, 4096, PROT_READ | PROT_WRITE);
}

/* As a garbage collector does. The handler must run on the thread's own stack, and leave the registers alone. */
CASE(write_barrier)
{
    _Alignas(4096) char pages[2 * 4096];
    barrier_page = pages + 4096;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO}, NULL);
    double sum = 0;
    for (int i = 0; i < 1000; i++) {
        syscall(SYS_mprotect, barrier_page, 4096, PROT_READ);
        double half = OPAQUE(i) * 0.5;
        __asm__ volatile("movb $1, (%1)" : "+x"(half) : "r"(barrier_page) : "memory");
        sum += half;
    }
    CHECK(sum == 249750 && handler_depth < 0 && handler_depth > -32768);
}

CASE(in_children)
{
    for (int i = 0; i < 2; i++) {
        pid_t child = i ? fork() : vfork(); // NOLINT
        if (child == 0)
            fault(); // NOLINT
        int status;
        CHECK(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGSEGV);
    }
    abort();
}

static void *allocate_for_ever(void *seed)
{
    void *blocks[64] = {0};
    for (unsigned state = (unsigned)(size_t)seed;;) {
        size_t i = (size_t)rand_r(&state) % 64;
        free(blocks[i]);
        blocks[i] = malloc((size_t)rand_r(&state) % (state % 16 ? 300 : 100000));
    }
    return NULL;
}

static void fault_now(int number)
{
    (void)number;
    fault();
}

/* Forks so many children. Each crashes wherever a timer finds one of its threads. */
CASE(at_random_moments)
{
    signal(SIGALRM, fault_now);
    for (long i = 0, count = strtol(arguments[0], NULL, 10); i < count; i++) {
        long microseconds = 1 + random() % 1500;
        if (fork() == 0) {
            setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = microseconds}, NULL);
            for (size_t thread = 0; thread < 3; thread++)
                start(allocate_for_ever, (void *)(thread + (size_t)i));
            sigset_t alarm = {{i % 2 << (SIGALRM - 1)}};
            pthread_sigmask(SIG_BLOCK, &alarm, NULL);
            allocate_for_ever(NULL);
        }
        int status;
        CHECK(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
    }
}
