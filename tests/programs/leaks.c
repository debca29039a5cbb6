/* Programs that leak, and programs that only seem to. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "case.h"

#define FRAME __attribute__((noinline)) static

typedef struct Node {
    struct Node *next;
    char *name;
} Node;

FRAME void lose(size_t size)
{
    memset(OPAQUE(malloc(size)), 0, size); // lost
}

FRAME Node *make_list(int count)
{
    Node *list = NULL;
    for (int i = 0; i < OPAQUE(count); i++) {
        Node *node = malloc(sizeof *node);
        *node = (Node){list, strdup("a name")};
        list = node;
    }
    return list;
}

CASE(many_alike)
{
    for (int i = 0; i < OPAQUE(100); i++)
        lose(19);
    lose(5000);
    lose(1 << 20);
}

CASE(list_and_cycle)
{
    OPAQUE(make_list(10));
    Node *ring = make_list(3);
    ring->next->next->next = OPAQUE(ring);
}

CASE(pointer_in_freed_block)
{
    Node *node = make_list(1);
    free(OPAQUE(node));
}

CASE(formatted)
{
    char *text;
    CHECK(asprintf(&text, "%d", 12345) == 5);
    text = OPAQUE((char *)NULL);
}

static void *lose_in_thread(void *unused)
{
    char *volatile on_stack[100];
    on_stack[0] = malloc(77);
    return on_stack[0] ? unused : NULL;
}

CASE(in_a_thread_that_ended)
{
    pthread_t thread;
    pthread_create(&thread, NULL, lose_in_thread, NULL);
    pthread_join(thread, NULL);
}

CASE(twenty_sites)
{
#define FIVE(n) lose((n) + 1), lose((n) + 2), lose((n) + 3), lose((n) + 4), lose((n) + 5)
    FIVE(0), FIVE(5), FIVE(10), FIVE(15);
}

CASE(after_closing_descriptors)
{
    lose(33);
    closefrom(0);
}

CASE(in_a_forked_child)
{
    lose(11);
    if (fork() == 0) {
        lose(22);
        _exit(0);
    }
    wait(NULL);
}

/* From here on nothing leaks. */

static void *volatile global;
static __thread void *volatile thread_local;

CASE(held_by_data)
{
    global = (char *)make_list(5) + 5;
    thread_local = malloc(0);
    void **mapping = mmap(NULL, 1UL << 32, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    mapping[100000000] = malloc(10);
    void **shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    shared[3] = malloc(20);
    pthread_key_t key;
    pthread_key_create(&key, NULL);
    pthread_setspecific(key, malloc(30));
}

CASE(held_by_a_library)
{
    ((void (*)(void))dlsym(dlopen(arguments[0], RTLD_NOW), "plugin_keep"))();
}

CASE(held_by_the_caller_of_exit)
{
    char *in_register = OPAQUE(malloc(10)), *volatile on_stack = malloc(20);
    void (*volatile leave)(int) = exit;
    leave(0);
    free(in_register), free(on_stack);
}

static atomic_int ready;

static void *hold_while_waiting(void *busy)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    thread_local = malloc(40);
    char *block = OPAQUE(malloc(50));
    ready++;
    while (busy)
        block = OPAQUE(realloc(block, 50 + (size_t)random() % 9000));
    poll(NULL, 0, -1);
    puts("a wait was interrupted");
    fflush(stdout);
    return block;
}

static void start_holders(void)
{
    pthread_t thread;
    for (long i = 0; i < 8; i++)
        pthread_create(&thread, NULL, hold_while_waiting, (void *)(long)(i < 2));
    while (ready < 8)
        sched_yield();
}

CASE(held_by_running_threads)
{
    start_holders();
}

CASE(held_by_threads_of_the_parent)
{
    start_holders();
    if (fork() == 0)
        exit(0);
    wait(NULL);
}

static void *outlive_main(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    exit(0);
}

CASE(after_the_main_thread_ended)
{
    static pthread_t main_thread, other;
    main_thread = pthread_self();
    global = malloc(10);
    pthread_create(&other, NULL, outlive_main, &main_thread);
    pthread_exit(NULL);
}

static ucontext_t scheduler, fibers[2];

static void hold_in_fiber(int index)
{
    char *volatile block = malloc(60);
    if (index == 1)
        exit(0);
    swapcontext(&fibers[0], &scheduler);
    free(block);
}

CASE(held_by_fibers)
{
    char *volatile on_main_stack = malloc(70);
    char *stacks = mmap(NULL, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 2; i++) {
        getcontext(&fibers[i]);
        fibers[i].uc_stack = (stack_t){.ss_sp = stacks + (i << 16), .ss_size = 1 << 16};
        makecontext(&fibers[i], (void (*)(void))hold_in_fiber, 1, i);
        swapcontext(&scheduler, &fibers[i]);
    }
    free(on_main_stack);
}

CASE(a_long_list)
{
    global = make_list((int)strtol(arguments[0], NULL, 10));
}

/* Prints how many megabytes it got, and then gives them back. */
CASE(hoard)
{
    static void *blocks[1000];
    size_t count = 0, wanted = (size_t)strtol(arguments[0], NULL, 10);
    global = make_list(3);
    while (count < wanted && (blocks[count] = malloc(1 << 20))) // hoarded
        count++;
    printf("%zu %s\n", count, count == wanted ? "all" : strerror(errno));
    while (count > 0)
        free(blocks[--count]);
}

CASE(grow_until_refused)
{
    size_t size = 0;
    char *block = NULL, *grown;
    for (; size < 10 << 20 && (grown = realloc(block, size + 1000)); size += 1000)
        block = grown;
    free(block);
    printf("%zu\n", size);
}

static void exit_in_fiber(void)
{
    exit(0);
}

FRAME void switch_to(char *stack, size_t size)
{
    char *volatile block = malloc(111);
    getcontext(&fibers[0]);
    fibers[0].uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    makecontext(&fibers[0], exit_in_fiber, 0);
    swapcontext(&scheduler, &fibers[0]);
    free(block);
}

CASE(held_below_a_fiber_in_a_local_array)
{
    char stack[1 << 16];
    switch_to(stack, sizeof stack);
}

CASE(held_by_a_shared_page_that_is_not_mapped_in)
{
    void **shared = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    shared[1000] = malloc(333);
    madvise(shared, 1 << 20, MADV_DONTNEED);
}

static void *write_all_at_once(void *fd)
{
    static char bytes[1 << 20];
    ssize_t written = write((int)(long)fd, bytes, sizeof bytes);
    dprintf(STDOUT_FILENO, "interrupted after %zd\n", written);
    return NULL;
}

static void *drain_slowly(void *fd)
{
    char bytes[4096];
    while (poll(&(struct pollfd){(int)(long)fd, POLLIN, 0}, 1, -1) == 1)
        OPAQUE(read((int)(long)fd, bytes, sizeof bytes));
    return NULL;
}

CASE(held_up_in_system_calls)
{
    int stuck[2], drained[2];
    pthread_t thread;
    CHECK(pipe(stuck) == 0 && pipe(drained) == 0);
    pthread_create(&thread, NULL, write_all_at_once, (void *)(long)stuck[1]);
    pthread_create(&thread, NULL, drain_slowly, (void *)(long)drained[0]);
    poll(&(struct pollfd){stuck[0], POLLIN, 0}, 1, -1);
    static char buffer[1 << 20];
    FILE *stream = fdopen(drained[1], "w"); /* its last flush needs the other thread */
    setvbuf(stream, buffer, _IOFBF, sizeof buffer);
    fprintf(stream, "%500000s", "");
}

CASE(by_many_functions)
{
    OPAQUE(aligned_alloc(64, 64)), OPAQUE(valloc(10)), OPAQUE(realloc(OPAQUE((void *)NULL), 10));
    OPAQUE(getcwd(NULL, 0)), OPAQUE(realpath("/", NULL)), OPAQUE((char *)opendir("/"));
    void *block;
    CHECK(posix_memalign(&block, 64, 10) == 0);
    block = OPAQUE((void *)NULL);
}
