/* Blocks in each state of the guarded heap. Each case prints its process ID and some addresses, and waits. */
#include <pthread.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "case.h"

static char *kept, *freed, *reused, *damaged[4];

__attribute__((noinline)) static void show(void)
{
    printf("%d %p %p %p\n", getpid(), kept, freed, reused);
    fflush(stdout);
    getchar();
}

static void *release(void *block)
{
    prctl(PR_SET_NAME, "reaper");
    free(block); // freed
    return NULL;
}

CASE(states)
{
    pthread_t thread;
    kept = malloc(96);   // kept
    freed = malloc(200); // allocated
    reused = malloc(700);
    (void)OPAQUE(damaged[0] = malloc(700)); /* keeps their span from going to another size */
    free(OPAQUE(reused));
    for (int i = 0; i < 4000; i++) /* pushes it through a small quarantine */
        free(OPAQUE(malloc(1000)));
    pthread_create(&thread, NULL, release, freed);
    pthread_join(thread, NULL);
    show();
}

CASE(damage)
{
    for (int i = 0; i < 4; i++)
        damaged[i] = malloc(20 + 100 * (size_t)i);
    POKE(kept = damaged[0], 20);
    POKE(reused = damaged[1], -2);
    free(OPAQUE(freed = damaged[2]));
    if (*arguments)
        POKE(OPAQUE(freed), 30);
    show();
}

/* The only pointers to two blocks are in a general and a vector register. A third is lost. */
CASE(registers)
{
    uintptr_t first = ~(uintptr_t)malloc(111), second = ~(uintptr_t)malloc(222);
    OPAQUE(malloc(333)); // lost
    __asm__ volatile("leaq -8192(%%rsp), %%rdi\n movl $1024, %%ecx\n xorl %%eax, %%eax\n rep stosq\n"
                     "xorl %%edx, %%edx\n xorl %%esi, %%esi\n xorl %%r8d, %%r8d\n xorl %%r9d, %%r9d\n"
                     "xorl %%r10d, %%r10d\n xorl %%r11d, %%r11d\n"
                     "movq %0, %%r15\n notq %%r15\n movq %%r15, %%xmm9\n movq %1, %%r15\n notq %%r15\n int3"
                     :
                     : "r"(first), "r"(second)
                     : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r15", "xmm9", "memory");
}
