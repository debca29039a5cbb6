/* Heaps whose shape is known. Each case prints its process ID and a line of facts, and waits for its input to end. */
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "case.h"

enum { ROOTS = 4, EDGES = 3, NODE_BYTES = 200 };

struct Node {
    void *edges[EDGES];
};

void *root0, *root1, *root2, *root3;
void *shapes[64], *table[8];
__thread void *own;

/* Addresses are kept in disguise, and what is left of them on the stack is wiped, so that only the meant roots hold. */
static uintptr_t hide(const void *pointer)
{
    return ~(uintptr_t)OPAQUE(pointer);
}

static void tell(const char *name, uintptr_t hidden)
{
    printf("%s=%lx ", name, hidden);
}

__attribute__((noinline)) static void wipe()
{
    char junk[16384];
    explicit_bzero(junk, sizeof junk);
}

__attribute__((noinline)) static void rest()
{
    char byte;
    puts("");
    fflush(stdout);
    wipe();
    __asm__ volatile("xor %%r8d, %%r8d\n xor %%r9d, %%r9d\n xor %%r10d, %%r10d" : : : "r8", "r9", "r10");
    CHECK(read(0, &byte, 1) == 0);
}

static void show(void (*make)())
{
    printf("%d\n", getpid());
    OPAQUE(make)();
    wipe();
    rest();
}

/* Reads the size of each node, its edges and then those of the roots, where -1 is none. Edges lead inside the nodes. */
static void make_graph()
{
    static uintptr_t nodes[1000];
    char **word = arguments;
    long count = atol(*word++);
    for (long i = 0; i < count; i++)
        tell("node", nodes[i] = hide(calloc(1, atol(*word++))));
    void **roots[ROOTS] = {&root0, &root1, &root2, &root3};
    for (long i = 0; i < count * EDGES + ROOTS; i++) {
        long to = atol(*word++);
        void **slot = i < count * EDGES ? &((Node *)~nodes[i / EDGES])->edges[i % EDGES] : roots[i - count * EDGES];
        *slot = to < 0 ? nullptr : (char *)~nodes[to] + i % 5;
    }
}

CASE(graph)
{
    show(make_graph);
}

static void make_list()
{
    for (long i = 0, count = atol(arguments[0]); i < count; i++) {
        Node *node = (Node *)calloc(1, sizeof(Node));
        node->edges[0] = root0;
        root0 = node;
        if (i == 0)
            tell("last", hide(node));
    }
}

CASE(list)
{
    show(make_list);
}

namespace shop
{
struct Shape {
    virtual ~Shape() = default;
    long sides = 0;
};

struct Named {
    virtual ~Named() = default;
};

struct Circle : Shape {
    double radius = 2.5;
};

template <typename Side> struct Square : Shape, Named {
    Side side = 7;
};
} // namespace shop

/* Blocks that begin with pointers into the program, or to the middle of a vtable, are no objects. */
static void make_objects()
{
    for (int i = 0; i < 30; i++)
        shapes[i] = new shop::Circle;
    for (int i = 30; i < 42; i++)
        shapes[i] = new shop::Square<int>;
    char *vtable = *(char **)shapes[30];
    const void *decoys[] = {"text", (void *)make_objects, &shapes[4], vtable + 8, ((void **)shapes[30])[2]};
    for (int i = 0; i < 5; i++)
        *(const void **)(shapes[42 + i] = calloc(1, 1000)) = decoys[i];
    shapes[47] = strcpy((char *)calloc(1, 2008), "a greeting");
    ((void **)shapes[47])[3] = shapes[0];
    tell("circle", hide(shapes[0]));
    tell("vtable", hide(*(void **)shapes[0]));
    tell("text", hide(shapes[47]));
    void *freed = malloc(600);
    shapes[48] = malloc(600);
    tell("freed", hide(freed));
    free(freed);
}

CASE(objects)
{
    show(make_objects);
}

static pthread_barrier_t ready;

static void *told(const char *name)
{
    void *block = calloc(1, NODE_BYTES);
    tell(name, hide(block));
    return block;
}

__attribute__((noinline)) static void *hold_on_stack(void *)
{
    void *volatile local = told("stack");
    own = told("thread_local");
    wipe();
    pthread_barrier_wait(&ready);
    pause();
    return local;
}

static void *finish(void *)
{
    void *volatile local = told("left_on_stack");
    own = told("left_in_thread_local");
    return OPAQUE(local) ? nullptr : &ready;
}

static void make_roots()
{
    pthread_t thread;
    pthread_barrier_init(&ready, nullptr, 2);
    pthread_create(&thread, nullptr, hold_on_stack, nullptr);
    pthread_barrier_wait(&ready);
    pthread_create(&thread, nullptr, finish, nullptr);
    pthread_join(thread, nullptr);
    table[3] = told("global");
    *(void **)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = told("mapping");
    *(void **)told("lost") = told("lost_too");
}

CASE(roots)
{
    show(make_roots);
}

/* The stack ends where a mapping of the program's begins. With the same flags, the kernel makes one of the two. */
static void make_neighbours()
{
    enum { BYTES = 16 << 20 };
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (strcmp(arguments[0], "joined") ? MAP_NORESERVE : MAP_STACK);
    char *above = (char *)mmap(nullptr, BYTES + 4096, PROT_READ | PROT_WRITE, flags, -1, 0);
    pthread_t thread;
    pthread_create(&thread, nullptr, finish, nullptr);
    pthread_join(thread, nullptr);
    CHECK((uintptr_t)above - thread < 4096);
    *(void **)above = told("mapping");
}

CASE(neighbours)
{
    show(make_neighbours);
}

static void make_damage()
{
    for (int i = 0; i < 3; i++)
        table[i] = malloc(NODE_BYTES);
    tell("culprit", hide(table[1]));
    for (int i = 0; i < NODE_BYTES + 8; i++)
        POKE(table[1], i);
}

CASE(damage)
{
    show(make_damage);
}
