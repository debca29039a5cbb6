/* A busy program with one rare mistake, for --production. */
#include "case.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

static void *busy(void *rounds)
{
    for (size_t i = 0; i < (size_t)rounds; i++)
        free(OPAQUE(malloc(16 + i % 200)));
    return NULL;
}

CASE(rare_use_after_free)
{
    busy((void *)3000000);
    char *name = malloc(40); // allocated
    strcpy(name, "still there");
    free(name);                         // freed
    char first = PEEK(OPAQUE(name), 6); // access
    CHECK(first == 't' && strcmp(OPAQUE(name), "still there") == 0);
    busy((void *)3000000);
}

CASE(rare_overflow)
{
    busy((void *)3000000);
    char *buffer = malloc(64); // allocated
    for (size_t i = 0; i < 6000; i++)
        POKE(OPAQUE(buffer), i); // access
    CHECK(PEEK(OPAQUE(buffer), 5999) == 'x');
}

CASE(rare_double_free)
{
    busy((void *)3000000);
    char *buffer = malloc(64); // allocated
    free(buffer);              // freed
    free(OPAQUE(buffer));      // access
}

/* A sampled block of this size has no spare bytes, and one of glibc's has. */
static int is_sampled(void *block)
{
    return malloc_usable_size(block) == 32;
}

CASE(which_are_sampled)
{
    for (size_t i = 0; i < 100000; i++) {
        void *block = malloc(32);
        if (is_sampled(block))
            printf("%zu\n", i);
        free(block);
    }
}

/* Each depth is a place of its own, and none of their blocks is freed. */
__attribute__((noinline)) static size_t hoard(int depth)
{
    volatile char room[8];
    char *block = malloc(20000);
    room[0] = 0;
    return (malloc_usable_size(block) == 20000) + (depth ? OPAQUE(hoard(depth - 1)) : 0) + room[0];
}

CASE(hoards)
{
    size_t hoarded = hoard(1500);
    printf("%zu\n", hoarded);
}

CASE(every_function)
{
    pthread_t threads[8];
    for (size_t i = 0; i < 8; i++)
        pthread_create(&threads[i], NULL, busy, (void *)200000);
    for (size_t i = 0; i < 20000; i++) {
        char *block = calloc(1, 32), *aligned = aligned_alloc(256, 512);
        CHECK(!block[0] && !block[31] && (size_t)aligned % 256 == 0);
        memset(block, 'a', 31);
        block = reallocarray(realloc(block, 100), 2, 100);
        char *copy = strdup(block);
        CHECK(strlen(copy) == 31 && malloc_usable_size(block) >= 200);
        free(copy), free(block), free(aligned);
    }
    for (size_t i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
    void *big = OPAQUE(malloc(5 << 20));
    CHECK(mallinfo2().hblkhd >= 5 << 20); /* glibc's own account */
    free(big);
}

CASE(with_another_allocator)
{
    for (size_t i = 0; i < 50000; i++) {
        void *block = realloc(malloc(9), 9 + i % 50);
        CHECK(malloc_usable_size(block) >= 9);
        free(block);
    }
}

/* As Redis does when it crashes. */
CASE(reads_its_memory)
{
    busy((void *)100000);
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512], permissions[5];
    for (char *start, *end; fgets(line, sizeof line, maps);)
        if (sscanf(line, "%p-%p %4s", (void **)&start, (void **)&end, permissions) == 3 && !strcmp(permissions, "rw-p"))
            for (; start < end; start += 4096)
                PEEK(start, 0);
}

/* The second library is likely to be loaded where the first was. */
CASE(reloading)
{
    char *text = NULL;
    for (int i = 0; i < 2; i++) {
        void *library = dlopen(arguments[i], RTLD_NOW | RTLD_DEEPBIND);
        free(text);
        text = ((char *(*)(const char *))dlsym(library, "plugin_copy"))(i ? "second" : "first");
        if (i == 0)
            dlclose(library);
    }
    free(text);
    PEEK(OPAQUE(text), 0);
}
