/* Stacks that are hard to unwind. Each case frees a block twice at the end of one. */
#include <alloca.h>
#include <signal.h>
#include <sys/mman.h>

#include "case.h"

#define FRAME __attribute__((noinline)) static

static char *volatile block;

FRAME void leaf(void)
{
    block = malloc(10);
    free(block);
    free(block);
}

static inline __attribute__((always_inline)) void inlined(void)
{
    leaf();
}

FRAME void with_alloca(size_t size)
{
    OPAQUE(alloca(size));
    inlined();
}

FRAME void realigned(size_t size, long a, long b, long c, long d, long e, long on_stack)
{
    _Alignas(128) char aligned[128];
    OPAQUE(aligned + a + b + c + d + e + on_stack);
    OPAQUE(alloca(size));
    with_alloca(size);
}

FRAME void with_huge_frame(void)
{
    char huge[100000];
    OPAQUE(huge);
    realigned(OPAQUE(100), OPAQUE(1), OPAQUE(2), OPAQUE(3), OPAQUE(4), OPAQUE(5), OPAQUE(6));
}

static int compare(const void *a, const void *b)
{
    with_huge_frame();
    return a < b;
}

CASE(awkward_frames)
{
    qsort((int[]){1, 2}, 2, sizeof(int), compare);
}

static void handler(int number)
{
    OPAQUE(number);
    leaf();
}

CASE(through_a_signal)
{
    signal(SIGILL, handler);
    __builtin_trap(); // interrupted
}

FRAME void recurse(int depth)
{
    if (depth > 0)
        recurse(OPAQUE(depth - 1));
    else
        leaf();
    OPAQUE(depth);
}

CASE(deep)
{
    recurse(100);
}

CASE(through_generated_code)
{
    /* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ((void (*)(void (*)(void)))memcpy(page + 64, code, sizeof code))(leaf);
}

/* Eight functions with equal frames call each other along a path, so that only return addresses tell stacks apart. */
typedef char *Step(unsigned path);
static Step *const steps[8];

#define STEP(n)                                                                                 \
    FRAME char *step##n(unsigned path)                                                          \
    {                                                                                           \
        return OPAQUE((path == 1 ? (char *)malloc(8) : steps[path % 8](path / 8)) + (n)) - (n); \
    }
STEP(0)
STEP(1)
STEP(2)
STEP(3)
STEP(4)
STEP(5)
STEP(6)
STEP(7)
static Step *const steps[8] = {step0, step1, step2, step3, step4, step5, step6, step7};

/* The argument is a path in octal, after a leading 1. All 4,096 paths are taken twice first. */
CASE(one_of_many_similar)
{
    unsigned wanted = (unsigned)strtol(arguments[0], NULL, 8);
    for (unsigned i = 0; i <= OPAQUE(020000U); i++) {
        block = step0(i < 020000 ? 010000 + i % 010000 : wanted);
        free(block);
    }
    free(block);
}
