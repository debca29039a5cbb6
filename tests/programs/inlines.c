/* Inlined calls, and code for the linker to discard. It needs no headers, so it compiles for any processor. */
static volatile int sink;

#define INLINE static inline __attribute__((always_inline))
#define TEN(code) code code code code code code code code code code

void discarded(void)
{
    TEN(TEN(TEN(sink = sink + 1;))) // discarded
}

INLINE void inner(int number)
{
    if (__builtin_expect(number == 77, 0))
        sink = sink * number + 1;
    sink = number * 3;
}

INLINE void middle(int number)
{
    for (int i = 0; i < number; i++)
        inner(i + sink);
}

static __attribute__((noinline)) void hidden(int number)
{
    middle(number);
    inner(sink);
}

__attribute__((noinline)) int exported(int number)
{
    hidden(number);
    return sink;
}

int main(int argc, char **argv)
{
    return exported(argc) + !argv;
}
