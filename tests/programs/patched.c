/* A program to be patched. It prints its ID, and then for each line of input calls the function of that name, and
 * prints "." when that is done. */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

#ifdef __clang__
#define APART __attribute__((noinline, weak))
#else
#define APART __attribute__((noipa))
#endif

struct {
    int retries;
    unsigned low : 3, middle : 7;
    int sign : 4;
    double ratio;
    char name[8];
    enum { SLOW, FAST } mode;
} config = {3, 5, 100, -2, 0.5, "first", SLOW};
const int fixed = 7;
volatile int seed = 41;
const char *kept;
char buffer[32];

APART void hello(void)
{
    puts("Hello, world!");
}
APART void twin(void)
{
    puts("Hello, world!");
}
APART void printed(void)
{
    printf("Hello, printf!\n");
}
APART void counted(void)
{
    fprintf(stdout, "Hello, fwrite!\n");
}
APART void formatted(void)
{
    printf("seed %d of %s\n", seed, config.name);
}
APART void keep(void)
{
    kept = "kept for later";
}
APART void recall(void)
{
    puts(kept);
}
APART void copied(void)
{
    puts(strcpy(buffer, "built into code"));
}
APART void either(void)
{
    fwrite(seed > 0 ? "yes\n" : "not\n", 1, 4, stdout);
}
APART void say(const char *text, int length)
{
    printf("%.*s\n", length, text);
}
APART void measured(void)
{
    say("a slice", 7);
}
APART int answer(void)
{
    return seed + seed / 100;
}
APART double half(void)
{
    return seed / 2.0;
}
APART long wide(void)
{
    return seed * (long)seed + seed / 3;
}
APART void results(void)
{
    printf("%d %g %ld\n", answer(), half(), wide());
}
static inline __attribute__((always_inline)) int shared(int number)
{
    return number * seed + seed / 7;
}
int (*volatile shared_pointer)(int) = shared;
APART void inliner(void)
{
    printf("%d\n", shared(2));
}
APART void settings(void)
{
    printf("%d %u %u %d %g %s %d\n", config.retries, config.low, config.middle, config.sign, config.ratio, config.name,
           config.mode);
}

#define FUNCTION(name, code)                                                                      \
    __asm__(".text\n.globl " name "\n.type " name ", @function\n" name ":\n.cfi_startproc\n" code \
            "\n.cfi_endproc\n.size " name ", . - " name)
FUNCTION("looping", "nop\n1: dec %edi\njg 1b\nmov $1, %eax\nret");
FUNCTION("entered", "xor %esi, %esi\n.Linside: mov $1, %eax\nret");
FUNCTION("stranger", "mov $2, %esi\njmp .Linside");
FUNCTION("endless", "push %rax\n.nops 8\ncall abort@PLT");
FUNCTION("tiny", "ret");
FUNCTION("sleeper", "push $34\npop %rax\nsyscall\nnop\nnop\nret");

APART int goes_on(void)
{
    char line[8];
    puts(".");
    fflush(stdout);
    return fgets(line, sizeof line, stdin) && *line == '\n';
}

APART void forever(void)
{
    do {
        puts("Hello, world!");
        fputs("Hello, stream!\n", stdout);
    } while (goes_on());
}

APART void counting(void)
{
    for (int count = seed; printf("%d\n", count), goes_on(); count += seed)
        continue;
}

/* Takes the free addresses that its code could reach. */
APART void crowded(void)
{
    enum { STEP = 256 << 10, STEPS = 9000 };
    char *middle = buffer - (unsigned long)buffer % STEP;
    for (long i = -STEPS; i < STEPS; i++)
        (void)mmap(middle + i * STEP, STEP, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
}

APART void filtered(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow});
}

static volatile int has_fallen_asleep;
static volatile long seen[4];

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)context;
    pthread_attr_t attributes;
    void *bottom;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &bottom, &size);
    printf("overflow in %s\n", labs((char *)info->si_addr - (char *)bottom) > 16384 ? "the wrong place"
                               : gettid() == getpid()                               ? "main"
                                                                                    : "a thread");
    fflush(stdout);
    _exit(3);
}

APART void guarded(void)
{
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
}

void sleeper(void);

static void *sleep_guarded(void *unused)
{
    guarded();
    has_fallen_asleep = 1;
    sleeper();
    return unused;
}

APART void asleep(void)
{
    pthread_create(&(pthread_t){0}, NULL, sleep_guarded, NULL);
    while (!has_fallen_asleep)
        continue;
}

static ssize_t judge(void *cookie, const char *text, size_t size)
{
    (void)cookie;
    int is_new = size == 33 && memcmp(text, "a text that is a good deal longer", size) == 0;
    if (!is_new && (size != 10 || memcmp(text, "short text", size) != 0))
        abort();
    seen[is_new]++;
    return (ssize_t)size;
}

APART void work(FILE *stream, int rounds)
{
    while (rounds-- > 0) {
        fputs("short text", stream);
        int result = answer();
        if (result != 41 && result != -7)
            abort();
        seen[2 + (result == -7)]++;
    }
}

static void *toil(void *rounds)
{
    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = judge});
    setvbuf(stream, NULL, _IONBF, 0);
    for (;;)
        work(stream, (int)(long)rounds);
}

static void on_alarm(int number)
{
    (void)number;
    answer();
}

APART void busy(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    pthread_create(&(pthread_t){0}, NULL, toil, (void *)1L);
    pthread_create(&(pthread_t){0}, NULL, toil, (void *)2000000000L);
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
}

/* Waits until the threads have met the patched text and result, or else the original ones. */
static void await(int patched)
{
    for (long texts = seen[patched], results = seen[2 + patched];
         seen[patched] == texts || seen[2 + patched] == results;)
        sched_yield();
}

APART void await_old(void)
{
    await(0);
}
APART void await_new(void)
{
    await(1);
}

int main(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
    for (char line[64]; fgets(line, sizeof line, stdin); puts("."), fflush(stdout))
        ((void (*)(void))dlsym(RTLD_DEFAULT, strtok(line, "\n")))();
    return 0;
}
