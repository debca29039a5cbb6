/* A program with an allocator linked in. */
#include <stdio.h>
#include <string.h>

static _Alignas(16) char arena[1 << 20];
static size_t used;

void *malloc(size_t size)
{
    used += (size + 15) / 16 * 16;
    return arena + used - (size + 15) / 16 * 16;
}

void *calloc(size_t count, size_t size)
{
    return malloc(count * size);
}

void *realloc(void *block, size_t size)
{
    return block ? memmove(malloc(size), block, size) : malloc(size);
}

void free(void *block)
{
    (void)block;
}

int main(void)
{
    char *copy = strdup("done");
    return puts(copy) < 0 || copy < arena || copy >= arena + sizeof arena;
}
