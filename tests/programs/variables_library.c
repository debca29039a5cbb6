/* The other half of variables.c: a source file of it, or a library. */
#ifndef OWN
#define OWN library_own
#endif

struct secret {
    int code;
};

static volatile int twin = 2;
int copied = 4;
__thread long OWN = 111;

struct secret *make_secret(void)
{
    static struct secret secret;
    secret.code = 40 + twin;
    return &secret;
}

long set_library_own(long value)
{
    return OWN = value + copied - 5;
}
