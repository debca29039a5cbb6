/* The library that Frames.cs calls through P/Invoke. */
#include <stdlib.h>

void *make(int size)
{
    return malloc(size); // ALLOCATE
}

void drop(void *block)
{
    free(block); // FREE
}

void poke(char *block, int offset)
{
    block[offset] = 1; // WRITE
}
