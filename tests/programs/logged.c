/* Leaves the logs that `inquest symbolize` reads. With -DOTHER it is another build, whose code lies elsewhere. */
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef OTHER
void padding(void)
{
    __asm__ volatile(".fill 5000, 1, 0x90");
}
#endif

static inline __attribute__((always_inline)) void store(volatile int *place)
{
    *place = 1; // store
}

__attribute__((noinline)) void update(volatile int *place)
{
    store(place); // update
}

static void print_backtrace(int number)
{
    void *frames[32];
    int count = backtrace(frames, 32); // handler
    if (getenv("AS_STRINGS")) {
        char **lines = backtrace_symbols(frames, count);
        for (int i = 0; i < count; i++)
            fprintf(stderr, "[bt] #%d %s\n", i, lines[i]);
    } else {
        backtrace_symbols_fd(frames, count, STDERR_FILENO);
    }
    _exit(number);
}

int main(int argc, char **argv)
{
    int *place = NULL;
    if (argc > 1 && strcmp(argv[1], "backtrace") == 0)
        signal(SIGSEGV, print_backtrace);
    if (argc > 1 && strcmp(argv[1], "freed") == 0) {
        place = malloc(sizeof *place); // allocation
        free(place);                   // release
    }
    update(place); // main
    return 0;
}
