/* One heap error each. A comment marks the lines that the report must name. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

typedef struct Node {
    struct Node *next;
    void (*visit)(void);
    long padding[30];
    long value;
} Node;

CASE(overflow_write)
{
    char *block = OPAQUE(malloc(32)); // allocated
    POKE(block, 32);                  // access
    free(block);                      // noticed
}

CASE(overflow_read)
{
    char *block = OPAQUE(malloc(32)); // allocated
    (void)PEEK(block, 32);            // access
}

CASE(overflow_into_slack)
{
    char *block = OPAQUE(malloc(13)); // allocated
    POKE(block, 13);                  // access
    free(block);                      // noticed
}

CASE(overflow_never_freed)
{
    char *block = OPAQUE(calloc(1, 100)); // allocated
    POKE(block, 100);                     // access
}

CASE(overflow_then_underscore_exit)
{
    char *block = OPAQUE(malloc(100)); // allocated
    POKE(block, 100);                  // access
    _exit(0);
}

CASE(overflow_then_exec)
{
    char *block = OPAQUE(malloc(100)); // allocated
    POKE(block, 100);                  // access
    execl("/bin/true", "true", NULL);
}

CASE(overflow_in_child_then_exec)
{
    char *block = OPAQUE(malloc(100)); // allocated
    if (fork() == 0) {
        POKE(block, 100); // access
        execl("/bin/true", "true", NULL);
    }
    wait(NULL);
}

CASE(long_gone_large_block)
{
    char *block = OPAQUE(malloc(1 << 20));
    free(OPAQUE(block));
    (void)PEEK(block, 0); // access
}

CASE(overflow_of_empty_block)
{
    char *block = OPAQUE(malloc(0)); // allocated
    POKE(block, 0);                  // access
    free(block);                     // noticed
}

CASE(overflow_of_aligned_block)
{
    char *block = OPAQUE(aligned_alloc(256, 512)); // allocated
    POKE(block, 512);                              // access
    free(block);                                   // noticed
}

CASE(overflow_of_large_block)
{
    char *block = OPAQUE(malloc(3 << 20)); // allocated
    POKE(block, 3 << 20);                  // access
    free(block);                           // noticed
}

CASE(overflow_through_neighbours)
{
    char *block = OPAQUE(malloc(48)); // allocated
    char *others[4];
    for (int i = 0; i < 4; i++)
        others[i] = OPAQUE(malloc(48));
    for (int i = 0; i < 220; i++)
        POKE(block, i); // access
    free(others[2]);    // noticed
}

CASE(overflow_of_grown_block)
{
    char *block = NULL;
    for (size_t size = 16; size <= 20000; size += 16)
        block = OPAQUE(realloc(block, size)); // allocated
    POKE(block, 20000);                       // access
    free(realloc(block, 20016));              // noticed
}

CASE(underflow_write)
{
    OPAQUE(malloc(32));
    char *block = OPAQUE(malloc(32)); // allocated
    POKE(block, -1);                  // access
    free(block);                      // noticed
}

CASE(underflow_read)
{
    char *block = OPAQUE(malloc(32)); // allocated
    (void)PEEK(block, -8);            // access
}

CASE(underflow_never_freed)
{
    char *block = OPAQUE(malloc(32)); // allocated
    POKE(block, -3);                  // access
}

CASE(underflow_in_libc)
{
    OPAQUE(malloc(40));
    char *block = OPAQUE(malloc(40)); // allocated
    memset(block - 12, 0, 30);        // access
}

CASE(freed_read)
{
    char *block = OPAQUE(malloc(64)); // allocated
    free(OPAQUE(block));              // freed
    (void)PEEK(block, 24);            // access
}

CASE(freed_write)
{
    char *block = OPAQUE(malloc(64)); // allocated
    free(OPAQUE(block));              // freed
    POKE(block, 24);                  // access
}

CASE(freed_large_write)
{
    char *block = OPAQUE(malloc(64 << 20)); // allocated
    free(OPAQUE(block));                    // freed
    POKE(block, 5000);                      // access
}

CASE(stale_after_realloc)
{
    char *block = OPAQUE(malloc(64));   // allocated
    OPAQUE(realloc(OPAQUE(block), 60)); // freed
    POKE(block, 8);                     // access
}

CASE(freed_in_libc)
{
    char *block = OPAQUE(strdup("a string")); // allocated
    free(OPAQUE(block));                      // freed
    OPAQUE(strlen(block + 2));                // access
}

CASE(pointer_from_freed)
{
    Node *node = OPAQUE(calloc(1, sizeof *node)); // allocated
    node->next = node;
    free(OPAQUE(node));                // freed
    OPAQUE(OPAQUE(node->next)->value); // access
}

CASE(call_from_freed)
{
    Node *node = OPAQUE(calloc(1, sizeof *node)); // allocated
    free(OPAQUE(node));                           // freed
    node->visit();                                // access
}

CASE(free_of_pointer_from_freed)
{
    Node *node = OPAQUE(calloc(1, sizeof *node)); // allocated
    free(OPAQUE(node));                           // freed
    free(node->next);                             // access
}

CASE(string_from_freed)
{
    Node *node = OPAQUE(calloc(1, sizeof *node)); // allocated
    free(OPAQUE(node));                           // freed
    printf("%s\n", (char *)node->next);           // access
}

CASE(double_free)
{
    char *block = OPAQUE(malloc(24)); // allocated
    free(OPAQUE(block));              // freed
    free(block);                      // access
}

CASE(realloc_of_freed)
{
    char *block = OPAQUE(malloc(24)); // allocated
    free(OPAQUE(block));              // freed
    OPAQUE(realloc(block, 48));       // access
}

CASE(free_interior)
{
    char *block = OPAQUE(malloc(64)); // allocated
    free(OPAQUE(block + 16));         // access
}

CASE(free_stack)
{
    char local[64];
    free(OPAQUE(local)); // access
}

CASE(free_static)
{
    static char global[64];
    free(OPAQUE(global)); // access
}

static void churn(long count, size_t size)
{
    while (count-- > 0)
        free(OPAQUE(malloc(size)));
}

CASE(freed_write_then_reuse)
{
    char *block = OPAQUE(malloc(200)); // allocated
    free(OPAQUE(block));               // freed
    POKE(block, 100);                  // access
    churn(200000, 200);
    _Exit(puts("the slot was not checked before its reuse") + fflush(stdout));
}

__attribute__((noinline)) static char *make_record(void)
{
    return OPAQUE(malloc(40));
}

CASE(hot_site)
{
    long planted = strtol(arguments[0], NULL, 10);
    for (long i = 0; i < OPAQUE(planted) + 1000; i++) {
        char *record = make_record();
        POKE(record, i == planted ? 40 : 39); // access
        free(record);
    }
}

CASE(new_site_late)
{
    churn(3000000, 40);
    char *block = OPAQUE(malloc(48));
    (void)PEEK(block, 48); // access
}

CASE(overflow_then_crash)
{
    char *block = OPAQUE(malloc(13));
    POKE(block, 13);
    POKE(OPAQUE((char *)NULL), 0); // access
}

CASE(uninitialized_pointer)
{
    churn(100000, sizeof(Node));
    Node *node = OPAQUE(malloc(sizeof *node));
    OPAQUE(OPAQUE(node->next)->value);
}

CASE(several_errors)
{
    char *block = OPAQUE(malloc(32)), *gone = OPAQUE(malloc(64));
    free(OPAQUE(gone));
    for (int i = 0; i < OPAQUE(5); i++)
        (void)PEEK(gone, 8);
    for (int i = 0; i < OPAQUE(3); i++)
        free(OPAQUE(gone));
    POKE(block, 32);
    CHECK(PEEK(block, 32) == 'x');
    memset(OPAQUE(malloc(48)), 0, 50);
}

static void *allocate_and_end(void *name)
{
    pthread_setname_np(pthread_self(), name);
    return malloc(32);
}

static void *free_and_stay(void *block)
{
    pthread_setname_np(pthread_self(), "reaper");
    free(block);
    CHECK(write(strtol(arguments[1], NULL, 10), "", 1) == 1);
    pause();
    return NULL;
}

CASE(three_threads)
{
    pthread_t thread;
    void *block;
    int ready[2];
    char byte, *words[] = {arguments[0], (char[16]){0}};
    CHECK(pipe(ready) == 0);
    sprintf(words[1], "%d", ready[1]);
    arguments = words;
    pthread_create(&thread, NULL, allocate_and_end, arguments[0]);
    pthread_join(thread, &block);
    pthread_create(&thread, NULL, free_and_stay, block);
    CHECK(read(ready[0], &byte, 1) == 1);
    (void)PEEK(block, 0);
}
