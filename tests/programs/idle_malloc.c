/* Holds a block of whatever allocator it is linked to, prints its process ID, and waits. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef OWN_MALLOC
#define main unused_main
#include "own_malloc.c" // NOLINT(bugprone-suspicious-include)
#undef main
#endif

void *volatile block;

int main(void)
{
    block = malloc(100);
    printf("%d\n", getpid());
    fflush(stdout);
    return pause();
}
