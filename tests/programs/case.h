/* A file of tiny programs: `PROGRAM NAME [ARGUMENT]...` runs the one defined as CASE(NAME). */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
    const char *name;
    void (*run)(void);
} cases[128];
static int case_count;
static char **arguments;

#define CASE(case_name)                                                 \
    static void case_name(void);                                        \
    __attribute__((constructor)) static void register_##case_name(void) \
    {                                                                   \
        cases[case_count].name = #case_name;                            \
        cases[case_count++].run = case_name;                            \
    }                                                                   \
    __attribute__((noinline)) static void case_name(void)

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))

/* Hides a value from the compiler and the linter, so that a bug is neither optimized away nor pointed out. */
#define OPAQUE(value)                                     \
    ({                                                    \
        __typeof__((value) + 0) hidden = (value);         \
        __asm__ volatile("" : "+r"(hidden) : : "memory"); \
        hidden;                                           \
    })

#define POKE(pointer, index) (((volatile char *)(pointer))[index] = 'x')
#define PEEK(pointer, index) (((volatile char *)(pointer))[index])

int main(int argc, char **argv)
{
    arguments = argv + 2;
    for (int i = 0; argc > 1 && i < case_count; i++) {
        if (strcmp(cases[i].name, argv[1]) == 0) {
            cases[i].run();
            puts("done");
            return 0;
        }
    }
    return 2;
}
