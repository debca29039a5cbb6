/* malloced SCENE [ARGUMENT]: shapes glibc's heap, prints its process ID and then what it knows as JSON, and waits. Each
 * line of input makes it grow. It has no constructors and no stdio buffers, so it runs alike on every glibc. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { KIB = 1 << 10, MIB = 1 << 20, MAX_HELD = 1 << 16, THREADS = 3 };

void *held[MAX_HELD];
static _Atomic size_t held_count;
static const char *argument;
static char facts[KIB];
static pthread_barrier_t ready;
static int threads;

static void say(const char *format, ...)
{
    char text[2 * KIB];
    va_list values;
    va_start(values, format);
    write(STDOUT_FILENO, text, (size_t)vsnprintf(text, sizeof text, format, values));
    va_end(values);
}

/* So that the compiler and the linter let bugs pass. */
static char *opaque(void *pointer)
{
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}

static char *fact(const char *name, void *address)
{
    snprintf(facts + strlen(facts), sizeof facts - strlen(facts), "\"%s\": %zu, ", name, (size_t)address);
    return address;
}

static char *hold(void *block)
{
    return held[held_count++] = memset(block, 0, 16);
}

static char *filled(size_t size)
{
    return hold(memset(malloc(size), 'x', size));
}

static char *map(void *place, size_t size, int flags)
{
    return memset(mmap(place, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0), 'm', size);
}

/* Leaves chunks in the tcache, the fast bins and the other bins. */
static void churn(void)
{
    static const size_t sizes[] = {24, 56, 100, 200, 640, 760, 1000, 3000};
    void *spare[40 * sizeof sizes / sizeof *sizes];
    for (size_t i = 0; i < sizeof spare / sizeof *spare; i++) {
        spare[i] = malloc(sizes[i / 40]);
        hold(calloc(1, sizes[i / 40]));
    }
    for (size_t i = sizeof spare / sizeof *spare; i-- > 0;)
        free(spare[i]);
}

static void *work(void *is_large)
{
    for (int i = 0; is_large && i < 1400; i++) /* more than one heap holds */
        hold(malloc((size_t)100 * KIB));
    churn();
    pthread_barrier_wait(&ready);
    for (;;)
        pause();
}

static void start_threads(int count, void *(*run)(void *), void *first)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, (size_t)128 * KIB);
    pthread_barrier_init(&ready, NULL, (unsigned)count + 1);
    for (pthread_t thread; threads < count; threads++)
        pthread_create(&thread, &small, run, threads ? NULL : first);
    pthread_barrier_wait(&ready);
}

static void mapped(void)
{
    mallopt(M_MMAP_THRESHOLD, 128 * KIB);
    for (size_t alignment = 16; alignment <= 2UL * MIB; alignment *= 2) {
        fact(alignment == 4UL * KIB ? "aligned" : "other", hold(memalign(alignment, (size_t)200 * KIB)));
        map(NULL, (size_t)12 * KIB, MAP_PRIVATE); /* the kernel joins this with its neighbours */
    }
    hold(realloc(memalign(256, (size_t)300 * KIB), (size_t)900 * KIB));
    hold(realloc(memalign(8192, (size_t)900 * KIB), (size_t)300 * KIB));
}

static void varied(void)
{
    mapped();
    start_threads(THREADS, work, argument ? &ready : NULL);
    void *cached = fact("cached", malloc(300));
    churn();
    free(cached);
}

static void small(void)
{
    start_threads(1, work, NULL);
    churn();
    hold(memalign(64, (size_t)140 * KIB));
}

static void empty(void)
{
}

/* The program takes some of the break for itself, and then puts a mapping in its way. */
static void broken_up(void)
{
    for (int round = 0; round < 6; round++) {
        for (int i = 0; i < 30; i++)
            hold(malloc((size_t)50 * KIB));
        if (round < 2)
            *(void **)memset(sbrk(10008), 'b', 10008) = malloc(7777);
        if (round == 2 && argument)
            map(sbrk(0), (size_t)4 * KIB, MAP_PRIVATE | MAP_FIXED);
    }
    churn();
}

/* The child has the tcaches of threads that it does not have. */
static void forked(void)
{
    start_threads(THREADS, work, NULL);
    if (fork() != 0)
        for (;;)
            pause();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

__attribute__((noinline)) static void lose(void)
{
    for (int i = 0; i < 50; i++)
        opaque(calloc(1, 1500));
    char *top = opaque(calloc(1, 1500));
    held[MAX_HELD - 1] = top + malloc_usable_size(top) - sizeof(size_t); /* as malloc leaves in a register */
}

static void leaky(void)
{
    void *before_free = calloc(1, 1500), *freed = malloc(2000); /* a bin points into the last word of the first */
    char *by_last_word = malloc(24);
    held[MAX_HELD - 2] = by_last_word + 16;
    opaque(before_free);
    lose();
    free(opaque(freed));
}

static void overflow(void)
{
    char *culprit = fact("culprit", filled(72)), *victim = fact("victim", filled(264));
    churn();
    if (strcmp(argument, "null") == 0)
        opaque(culprit)[72] = 0;
    else
        memset(opaque(culprit), 'A', strcmp(argument, "byte") == 0 ? 73 : 100);
    opaque(victim);
}

static void overflow_top(void)
{
    memset(opaque(fact("culprit", filled(5000))), 'A', 5016);
}

/* Malloc finds it, and aborts with its lock held. */
static void aborted(void)
{
    start_threads(1, work, NULL);
    char *culprit = fact("culprit", filled(2008)), *victim = fact("victim", malloc(2008));
    filled(2008);
    memset(opaque(culprit), 'A', 2016);
    say("%d\n{%s\"blocks\": 0}\n", getpid(), facts);
    free(opaque(victim));
}

static void write_after_free(void)
{
    size_t size = strtoul(argument, NULL, 10);
    char *victim = fact("victim", malloc(size)), *stale = opaque(victim);
    filled(size);
    free(victim);
    memset(stale, 'A', 8);
}

static void double_free(void)
{
    char *victim = fact("victim", malloc(40)), *again = opaque(victim);
    free(victim);
    memset(again + 8, 0, 8); /* hides it from free's own check */
    free(opaque(again));
}

static void *spin(void *unused)
{
    void *blocks[64] = {unused};
    if (argument)
        pthread_barrier_wait(&ready);
    for (uint64_t state = 1;; state = state * 6364136223846793005U + 1442695040888963407U) {
        free(blocks[state >> 58]);
        blocks[state >> 58] = malloc((state >> 20) % (state >> 40 & 1 ? 120 : 9000));
    }
}

static void busy(void)
{
    if (argument)
        start_threads(1, spin, NULL);
    say("%d\n{}\n", getpid());
    if (!argument)
        spin(NULL);
    pause();
}

static void *deepen(void *unused)
{
    char frame[96 * KIB];
    opaque(memset(frame, 's', sizeof frame));
    pthread_barrier_wait(&ready);
    pause();
    return unused;
}

/* Known amounts of each kind of memory. */
static void weighty(void)
{
    static void *spare[2048];
    for (size_t i = 0; i < sizeof spare / sizeof *spare; i++) {
        spare[i] = memset(malloc((size_t)16 * KIB), 'f', (size_t)16 * KIB);
        filled((size_t)4 * KIB);
    }
    hold(malloc((size_t)64 * MIB)); /* in use, but not resident */
    for (size_t i = 0; i < sizeof spare / sizeof *spare; i++)
        free(spare[i]);
    map(NULL, (size_t)12 * MIB, MAP_PRIVATE);
    map(NULL, (size_t)6 * MIB, MAP_SHARED);
    start_threads(20, deepen, NULL);
    if (argument)
        malloc_trim(0);
}

/* Leftovers in the red zone would keep blocks alive. */
__attribute__((noinline)) static void wipe_stack(void)
{
    char frame[16 * KIB];
    opaque(memset(frame, 0, sizeof frame));
}

static void report(void)
{
    size_t bytes = 0;
    for (size_t i = 0; i < held_count; i++)
        bytes += malloc_usable_size(held[i]);
    struct mallinfo totals = mallinfo(); // NOLINT(clang-diagnostic-deprecated-declarations): mallinfo2 came in 2.33
    say("%d\n{%s\"blocks\": %zu, \"bytes\": %zu, \"threads\": %d, \"system\": %d, \"free\": %d, \"mapped\": %d, "
        "\"mapped_bytes\": %d}\n",
        getpid(), facts, (size_t)held_count, bytes, threads, totals.arena, totals.fordblks, totals.hblks,
        totals.hblkhd);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
        int is_sound;
    } scenes[] = {{"varied", varied, 1},
                  {"small", small, 1},
                  {"empty", empty, 0},
                  {"broken-up", broken_up, 1},
                  {"forked", forked, 1},
                  {"leaky", leaky, 0},
                  {"weighty", weighty, 1},
                  {"overflow", overflow, 0},
                  {"overflow-top", overflow_top, 0},
                  {"aborted", aborted, 0},
                  {"write-after-free", write_after_free, 0},
                  {"double-free", double_free, 0},
                  {"busy", busy, 0}};
    size_t i = 0;
    while (argc > 1 && i < sizeof scenes / sizeof *scenes - 1 && strcmp(scenes[i].name, argv[1]) != 0)
        i++;
    argument = argc > 2 ? argv[2] : NULL;
    scenes[i].run();
    if (scenes[i].is_sound)
        report();
    else
        say("%d\n{%s\"blocks\": %zu}\n", getpid(), facts, (size_t)held_count);
    wipe_stack();
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1; say("grown\n")) {
        for (int count = 0; count < 1000; count++)
            filled(20008);
        map(NULL, (size_t)3 * MIB, MAP_PRIVATE);
    }
    return 0;
}
