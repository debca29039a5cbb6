/* A server in miniature. It reads "COMMAND COUNT SIZE" lines, and answers each with its process ID. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../include/inquest/pool.h"

#define COMMAND(name) __attribute__((noinline, unused)) static void name(size_t count, size_t size)
#define PAGE ((size_t)4096)

typedef struct Node {
    struct Node *next;
} Node;

static Node *hoarded, *cached;
static char *mapping, *slab, *slab_free;
static void *volatile kept_in_pool;
static void *volatile sink;
static atomic_int surprises, signals_seen;

static void *anonymous(size_t size, int protection)
{
    return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); // mapped
}

COMMAND(hoard)
{
    while (count-- > 0) {
        Node *node = malloc(size); // hoarded
        node->next = hoarded;
        hoarded = node;
    }
}

COMMAND(cache)
{
    while (count-- > 0) {
        Node *node = calloc(1, size);
        node->next = cached;
        cached = node;
    }
}

COMMAND(evict)
{
    (void)size;
    for (Node *node; count-- > 0 && (node = cached); free(node))
        cached = node->next;
}

COMMAND(lose)
{
    while (count-- > 0) {
        sink = malloc(size); // lost
        *(void **)sink = strdup("in tow");
    }
    sink = NULL;
}

COMMAND(flicker)
{
    while (count-- > 0)
        free(sink = malloc(size));
    sink = NULL;
}

COMMAND(plugin)
{
    void *(*allocate)(size_t) = (void *(*)(size_t))dlsym(dlopen(getenv("PLUGIN"), RTLD_NOW), "plugin_allocate");
    while (count-- > 0) {
        Node *node = allocate(size);
        node->next = hoarded;
        hoarded = node;
    }
}

/* From here on, sizes are in pages. */
COMMAND(map)
{
    mapping = anonymous(size * PAGE, count ? PROT_READ | PROT_WRITE : PROT_NONE);
}

COMMAND(commit)
{
    mprotect(mapping + count * PAGE, size * PAGE, PROT_READ | PROT_WRITE);
}

COMMAND(unmap)
{
    munmap(mapping + count * PAGE, size * PAGE);
}

COMMAND(remap)
{
    mapping = mremap(mapping, count * PAGE, size * PAGE, MREMAP_MAYMOVE);
}

/* Its first bytes are no block's, so that the pointer to the slab keeps none alive. */
COMMAND(new_slab)
{
    slab = count ? malloc(size * PAGE) : anonymous(size * PAGE, PROT_READ | PROT_WRITE);
    slab_free = slab + 64;
}

/* A ring, which would keep itself alive if the slab were searched like other memory. */
COMMAND(pool_ring)
{
    char *first = slab_free;
    for (size_t i = 0; i < count; i++, slab_free += size) {
        INQUEST_POOL_ALLOC(slab_free, size); // pooled
        *(char **)slab_free = i + 1 < count ? slab_free + size : first;
    }
}

COMMAND(pool_keep)
{
    (void)count;
    INQUEST_POOL_ALLOC(slab_free, size);
    kept_in_pool = slab_free;
    *(void **)kept_in_pool = malloc(333);
    slab_free += size;
}

COMMAND(pool_free)
{
    for (size_t i = 0; i < count; i++)
        INQUEST_POOL_FREE(slab + 64 + i * size);
}

COMMAND(pool_reset)
{
    (void)count;
    INQUEST_POOL_RESET(slab, size * PAGE);
}

COMMAND(free_slab)
{
    count ? free(slab) : (void)munmap(slab, size * PAGE);
}

/* Random declarations, overlapping at will. It prints the bytes that must be left. */
COMMAND(pool_storm)
{
    enum { CELLS = 4096 };
    static unsigned short owner[CELLS]; /* where the block in each cell starts, plus one */
    srandom((unsigned)size);
    while (count-- > 0) {
        size_t start = (size_t)random() % (CELLS - 8), end = start + 1 + (size_t)random() % 8;
        unsigned short first = owner[start], last = owner[end - 1];
        for (size_t i = start < 8 ? 0 : start - 8; i < end + 8 && i < CELLS; i++)
            owner[i] = (i >= start && i < end) || owner[i] == first || owner[i] == last ? 0 : owner[i];
        if (random() % 3 == 0) {
            INQUEST_POOL_RESET(slab + start, end - start);
            continue;
        }
        INQUEST_POOL_ALLOC(slab + start, end - start);
        for (size_t i = start; i < end; i++)
            owner[i] = (unsigned short)(start + 1);
    }
    size_t used = 0;
    for (size_t i = 0; i < CELLS; i++)
        used += owner[i] != 0;
    printf("%zu ", used);
}

static void *churn(void *seed)
{
    void *blocks[256] = {0};
    for (unsigned state = (unsigned)(size_t)seed;;) {
        void **block = &blocks[(size_t)rand_r(&state) % 256];
        size_t size = 1 + (size_t)rand_r(&state) % (state % 64 ? 200 : 200000);
        if (state % 5 == 0) {
            *block = realloc(*block, size);
        } else {
            free(*block);
            *block = malloc(size);
        }
    }
    return NULL;
}

/* Only the kernel has the pointer to its block. */
static void *wait_for_ever(void *set)
{
    for (struct epoll_event event;; surprises++)
        epoll_wait((int)(size_t)set, &event, 1, -1);
    return NULL;
}

COMMAND(threads)
{
    pthread_t thread;
    int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, eventfd(0, 0), &(struct epoll_event){.events = EPOLLIN, .data.ptr = malloc(size)});
    pthread_create(&thread, NULL, wait_for_ever, (void *)(size_t)set);
    while (count > 0)
        pthread_create(&thread, NULL, churn, (void *)count--);
}

static void count_signal(int number)
{
    (void)number;
    signals_seen++;
}

COMMAND(handle)
{
    (void)size;
    signal((int)count, count_signal);
}

COMMAND(send_signal)
{
    (void)size;
    raise((int)count);
}

COMMAND(counts)
{
    (void)count, (void)size;
    printf("%d %d ", surprises, signals_seen);
}

COMMAND(overrun)
{
    ((volatile char *)(sink = malloc(size)))[count] = 1;
    free(sink);
}

COMMAND(request)
{
    (void)count;
    sink = malloc(size);
    printf("%d ", sink ? *(unsigned char *)sink : -1); // NOLINT: it reads the fill
}

/* Leftovers on the stack would hide what was lost. */
__attribute__((noinline)) static void wipe(void)
{
    volatile char dead[16384];
    for (size_t i = 0; i < sizeof dead; i++)
        dead[i] = 0;
}

int main(void)
{
#define ROW(name)   \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(size_t, size_t);
    } commands[] = {ROW(hoard),     ROW(cache),       ROW(evict),      ROW(lose),      ROW(flicker),    ROW(plugin),
                    ROW(map),       ROW(commit),      ROW(unmap),      ROW(remap),     ROW(new_slab),   ROW(pool_ring),
                    ROW(pool_keep), ROW(pool_free),   ROW(pool_reset), ROW(free_slab), ROW(pool_storm), ROW(threads),
                    ROW(handle),    ROW(send_signal), ROW(counts),     ROW(overrun),   ROW(request)};
    char name[32];
    for (size_t count, size; scanf("%31s %zu %zu", name, &count, &size) == 3; fflush(stdout)) {
        for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
            if (strcmp(name, commands[i].name) == 0)
                commands[i].run(count, size);
        wipe();
        printf("%d\n", getpid());
    }
    return 0;
}
