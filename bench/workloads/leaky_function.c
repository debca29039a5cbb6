/* A user-defined function for MariaDB that forgets a block at each call. */
#include <stdlib.h>

static void *volatile scratch;

char leaky_init(void)
{
    return 0;
}

long long leaky(void)
{
    scratch = malloc(256);
    scratch = NULL;
    return 1;
}
