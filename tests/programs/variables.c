/* Variables of every kind. It prints its process ID once it rests in wait_here. It is linked with variables_library.c,
 * and may be given a library of that file to load. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum colour { RED, GREEN = 5, BLUE = -2 };
enum access { READABLE = 1, WRITABLE = 2, SHARED = 8 };

typedef struct {
    short x, y;
} Point;

struct node {
    char tag;
    struct node *next;
    unsigned ready : 1;
    int level : 5;
    uint64_t wide : 40;
    union {
        int whole;
        unsigned char bytes[4];
    };
    Point corners[2];
    const char *name;
};

struct pair {
    long first, second;
};

struct secret;
struct secret *make_secret(void);
long set_library_own(long value);
extern int copied;

struct node last = {'z', &last, 0, 7, 1, {2}, {{0, 0}, {0, 0}}, NULL};
struct node first = {'a', &last, 1, -3, 0x123456789a, {0x01020304}, {{1, 2}, {3, -4}}, "first \"one\"\n"};
__attribute__((used)) struct node *head = &first, *nowhere;
__attribute__((used)) struct secret *secret;
int grid[2][3] = {{1, 2, 3}, {4, 5, 6}}, many[1000];
char label[16] = "label", hostile[] = "\033[2J\xff caf\xc3\xa9", *long_text;
float ratio = 0.1F;
double tiny = -2.5e-300;
long double precise = 1.25L;
bool is_on = true;
uint8_t small = 200;
__int128 huge = (__int128)1 << 100;
enum colour colour = BLUE;
enum access rights = READABLE | SHARED;
int (*compare)(const void *, const void *);
int *volatile escaped;
static volatile int twin = 1;
__thread int own = 11;
__thread _Alignas(64) char aligned_own = 'k';
static pthread_barrier_t ready;

static int by_address(const void *a, const void *b)
{
    return (a > b) + twin;
}

__attribute__((noinline)) long wait_here(void)
{
    char byte;
    printf("%d\n", getpid());
    fflush(stdout);
    return read(0, &byte, 1);
}

static inline __attribute__((always_inline)) long inlined(long scaled)
{
    static volatile int calls = 40;
    long result = wait_here();
    return result + scaled + calls++;
}

__attribute__((noinline)) long in_pieces(struct pair pair, int passed)
{
    const int constant = 77;
    long derived = pair.first * 2 + 1;
    escaped = &many[passed];
    long result = inlined(pair.second + 3);
    return result * pair.first + pair.second + constant + derived;
}

__attribute__((noinline)) long outer(int count, const char *text)
{
    int lengths[count], shadowed = 1, small = getpid() & 0;
    Point point = {7, 8};
    for (int i = 0; i < count; i++)
        lengths[i] = i * i;
    escaped = lengths;
    escaped = (int *)&point;
    escaped = &shadowed;
    {
        volatile int shadowed = 2;
        count += (int)in_pieces((struct pair){count + twin, 20L * twin}, 9) + shadowed;
    }
    return count + *text + lengths[1] + small;
}

static void *work(void *set_loaded_own)
{
    own = 22;
    set_library_own(222);
    if (set_loaded_own)
        ((long (*)(long))set_loaded_own)(2222);
    pthread_barrier_wait(&ready);
    pause();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    for (int i = 0; i < 1000; i++)
        many[i] = i;
    long_text = calloc(5000, 1);
    for (int i = 0; i < 4999; i++)
        long_text[i] = 'x';
    compare = by_address;
    secret = make_secret();
    copied = 5;
    pthread_barrier_init(&ready, NULL, 2);
    pthread_create(&thread, NULL, work, argc > 1 ? dlsym(dlopen(argv[1], RTLD_NOW), "set_library_own") : NULL);
    pthread_barrier_wait(&ready);
    return (int)outer(3 + twin, argv[0]) + own + aligned_own;
}
