/* Correct programs. Each must behave the same with and without inquest. */
#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "case.h"

CASE(alignment)
{
    for (size_t size = 0; size < 300000; size += 1 + size / 3) {
        char *plain = OPAQUE(malloc(size));
        CHECK(plain && (uintptr_t)plain % 16 == 0 && malloc_usable_size(plain) >= size);
        memset(plain, 1, malloc_usable_size(plain));
        free(plain);
        for (size_t alignment = 8; alignment <= 4 << 20; alignment *= 8) {
            void *block;
            CHECK(posix_memalign(&block, alignment, size) == 0 && (uintptr_t)block % alignment == 0);
            free(memset(block, 1, size));
        }
    }
    CHECK((uintptr_t)OPAQUE(valloc(10)) % 4096 == 0 && malloc_usable_size(pvalloc(10)) >= 4096);
    CHECK((uintptr_t)OPAQUE(memalign(OPAQUE(48), 10)) % 64 == 0);
    void *untouched = &untouched;
    CHECK(posix_memalign(&untouched, 24, 10) == EINVAL && posix_memalign(&untouched, 4, 10) == EINVAL);
    CHECK(untouched == &untouched);
}

#define FAILS(call) (errno = 0, OPAQUE(call) == NULL && errno == ENOMEM)

CASE(failure)
{
    size_t huge = OPAQUE(SIZE_MAX), half = OPAQUE((size_t)1 << 32);
    char *kept = strdup("kept");
    void *aligned;
    CHECK(FAILS(malloc(huge)) && FAILS(malloc(huge / 2)) && FAILS(malloc(huge - 20)) && FAILS(malloc(half << 14)));
    CHECK(FAILS(calloc(half, half)) && FAILS(calloc(huge, 2)) && FAILS(reallocarray(OPAQUE(kept), half, half)));
    CHECK(FAILS(realloc(OPAQUE(kept), huge)) && FAILS(memalign(4096, huge - 100)) && FAILS(pvalloc(huge - 100)));
    CHECK(posix_memalign(&aligned, 64, huge) == ENOMEM && strcmp(kept, "kept") == 0);
    printf("%d\n", OPAQUE(malloc(half << 8)) != NULL); /* a terabyte: whatever the kernel says */
}

CASE(errno_is_kept)
{
    for (size_t size = 1; size < 10 << 20; size *= 3) {
        errno = EDOM;
        free(realloc(OPAQUE(calloc(1, size)), 2 * size));
        CHECK(OPAQUE(errno) == EDOM);
    }
}

CASE(edge_cases)
{
    char *empty = OPAQUE(malloc(0)), *another = OPAQUE(malloc(0));
    CHECK(empty && another && empty != another && malloc_usable_size(NULL) == 0);
    memcpy(empty, another, OPAQUE(0));
    CHECK(OPAQUE(realloc(empty, 0)) == NULL && OPAQUE(realloc(NULL, 0)) != NULL);
    free(NULL);
    size_t before = mallinfo2().uordblks;
    OPAQUE(malloc(100000));
    CHECK(mallinfo2().uordblks >= before + 100000 && mallopt(M_ARENA_MAX, 1) == 1);
    malloc_trim(0);
}

/* A seeded mix of every operation, with contents that tell if blocks ever overlap or lose bytes. */
CASE(random_operations)
{
    enum { SLOTS = 300 };
    static unsigned char *blocks[SLOTS];
    static size_t sizes[SLOTS];
    srandom(7);
    for (int round = 0; round < 20000; round++) {
        long i = random() % SLOTS, action = random() % 8;
        size_t size = (size_t)random() % ((size_t)2 << random() % (random() % 20 ? 12 : 19)) + 1;
        if (action < 3)
            size = action == 0 && sizes[i] > 40 ? sizes[i] - 40 : sizes[i] + size % 200 + 1;
        if (action < 4) {
            blocks[i] = realloc(blocks[i], size);
            sizes[i] = sizes[i] < size ? sizes[i] : size;
        } else {
            free(blocks[i]);
            blocks[i] = action == 4 ? memalign((size_t)32 << size % 9, size) : calloc(1, size);
            sizes[i] = 0;
            CHECK(action == 4 || (blocks[i][0] == 0 && memcmp(blocks[i], blocks[i] + 1, size - 1) == 0));
        }
        CHECK(!sizes[i] || (blocks[i][0] == (unsigned char)i && !memcmp(blocks[i], blocks[i] + 1, sizes[i] - 1)));
        memset(blocks[i], (int)i, sizes[i] = size);
    }
}

CASE(lengths_that_are_only_declared)
{
    char *block = OPAQUE(malloc(8)), copy[64];
    int ends[2];
    memcpy(block, "abcdefgh", 8);
    CHECK(memchr(block, 'h', 1000) == block + 7 && strncmp(block, "abX", 1000) > 0 && strcmp(block, "b") < 0);
    CHECK(strchr(block, 'c') == block + 2 && strnlen(block, 8) == 8 && strspn(block, "abc") == 3);
    CHECK(snprintf(copy, sizeof copy, "%.8s|%.*s|%.0s", block, 3, block, block + 8) == 13);
    CHECK(snprintf(block, 1000, "%d", 1234567) == 7 && snprintf(block, 8, "%s", "much too long") == 13);
    CHECK(snprintf(copy, sizeof copy, "%s", OPAQUE((char *)NULL)) == 6);
    strcpy(block, "ab");
    CHECK(sprintf(block, "%s%d", OPAQUE(block), 42) == 4 && strcmp(block, "ab42") == 0);
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0 && write(ends[0], "12345678", 8) == 8);
    CHECK(read(ends[1], block, 100000) == 8 && memcmp(block, "12345678", 8) == 0);
    CHECK(write(ends[0], copy, 60) == 60 && recv(ends[1], block, 8, MSG_TRUNC) == 60);
    CHECK(read(-1, block, 1000) == -1 && errno == EBADF);
    CHECK(writev(ends[0], OPAQUE((struct iovec *)8), 2) == -1 && errno == EFAULT);
}

CASE(protected_pages_in_a_block)
{
    char *small = valloc(8192), *large = valloc(1 << 20);
    CHECK(mprotect(small, 4096, PROT_NONE) == 0 && mprotect(large, 4096, PROT_NONE) == 0);
    free(large);
    for (int i = 0; i < 2000; i++)
        free(memset(valloc(1 << 20), 1, 8192));
}

/* Runtimes such as V8 map memory at addresses of their own choosing. */
CASE(mappings_in_the_way_of_the_heap)
{
    static const size_t sizes[] = {3000, 1 << 20};
    for (size_t i = 0; i < 2; i++) {
        uintptr_t ahead = ((uintptr_t)OPAQUE(malloc(sizes[i])) + (9 << 20)) & ~(uintptr_t)4095;
        char *mine = mmap((void *)ahead, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memset(mine, 7, 1 << 20);
        for (size_t total = 0; total < 20 << 20; total += sizes[i])
            memset(OPAQUE(malloc(sizes[i])), 1, sizes[i]);
        CHECK(mine[0] == 7 && memcmp(mine, mine + 1, (1 << 20) - 1) == 0);
    }
}

CASE(locked_memory)
{
    for (int i = 0; i < 50; i++) {
        char *secret = malloc(100);
        CHECK(mlock(secret, 100) == 0);
        free(memset(secret, 1, 100));
    }
}

CASE(a_million_live_blocks)
{
    enum { COUNT = 1000000 };
    char **blocks = malloc(COUNT * sizeof *blocks);
    for (int i = 0; i < COUNT; i++)
        CHECK((blocks[i] = malloc(16 + i % 50)) != NULL);
    for (int i = 0; i < 20000; i++) /* the program still has mappings to spare */
        CHECK(mmap(NULL, 4096, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    for (int i = 0; i < COUNT; i += 2)
        free(blocks[i]);
}

CASE(growth_in_small_steps)
{
    unsigned char *block = NULL;
    size_t copied = 0;
    for (size_t size = 1; size <= 8 << 20; size += 1 + size / 100000) {
        unsigned char *old = OPAQUE(block);
        block = realloc(block, size);
        copied += block == old ? 0 : size;
        block[size - 1] = (unsigned char)size;
    }
    CHECK(block[99] == 100 && copied < 100 << 20);
}

static long peak_megabytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / 1024;
}

CASE(a_sparse_block_stays_sparse)
{
    long before = peak_megabytes();
    char *block = malloc(200 << 20);
    block[100 << 20] = 7;
    block = realloc(block, 300 << 20);
    CHECK(block[100 << 20] == 7 && peak_megabytes() < before + 50);
}

static pthread_barrier_t all_done;
static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

static void *use_many_sizes(void *unused)
{
    pthread_mutex_lock(&one_at_a_time);
    for (size_t size = 50; size < 15000; size += 50)
        free(memset(OPAQUE(malloc(size)), 1, size));
    pthread_mutex_unlock(&one_at_a_time);
    pthread_barrier_wait(&all_done);
    return unused;
}

CASE(idle_threads_hoard_little)
{
    long before = peak_megabytes();
    pthread_t thread;
    pthread_barrier_init(&all_done, NULL, 501);
    for (int i = 0; i < 500; i++)
        CHECK(pthread_create(&thread, NULL, use_many_sizes, NULL) == 0);
    pthread_barrier_wait(&all_done);
    CHECK(peak_megabytes() < before + 150);
}

CASE(shifting_sizes)
{
    enum { BYTES = 24 << 20 };
    static void *blocks[BYTES / 64];
    for (size_t size = 64; size < 40000; size += size / 4) {
        for (size_t i = 0; i < BYTES / size; i++)
            blocks[i] = memset(malloc(size), 1, size);
        for (size_t i = 0; i < BYTES / size; i++)
            free(blocks[i]);
    }
    CHECK(mallinfo2().arena < (size_t)6 * BYTES);
}

CASE(show_new_block)
{
    unsigned char *block = OPAQUE(malloc(5000));
    for (int i = 0; i < 5000; i++)
        free(OPAQUE(malloc(20)));
    block = OPAQUE(realloc(block, 6000));
    printf("%d %d %d\n", ((unsigned char *)OPAQUE(malloc(20)))[19], block[5999], ((char *)OPAQUE(calloc(1, 20)))[19]);
}
