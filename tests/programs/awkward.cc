// Threads that wait under names and arguments which are hard to read back, or to show safely. It prints its process ID.
#include <atomic>
#include <csignal>
#include <cstdio>
#include <functional>
#include <pthread.h>
#include <unistd.h>

#define APART __attribute__((noipa))

pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static std::atomic<int> started;

static inline __attribute__((always_inline)) void take_ledger()
{
    started++;
    pthread_mutex_lock(&ledger_lock); // takes
}

namespace store
{
namespace
{
template <class Item> struct Queue {
    APART void operator()(const char *text, char letter, void (*callback)(int))
    {
        const char *volatile decoy = "\n#1  0x1234 in decoy () at decoy.c:1";
        take_ledger(); // calls
    }

    APART bool operator<(const Queue &other)
    {
        started++;
        return pthread_rwlock_rdlock(&index_lock);
    }
};
} // namespace
} // namespace store

APART static void in_handler(int number)
{
    started++;
    pause();
}

APART static void *queues(void *unused)
{
    store::Queue<std::function<void(int)>>()("a) at decoy.c:3 \" (", ')', in_handler);
    return nullptr;
}

APART static void *compares(void *unused)
{
    store::Queue<int> queue;
    return queue < queue ? unused : nullptr;
}

APART static void *is_signalled(void *unused)
{
    signal(SIGUSR1, in_handler);
    raise(SIGUSR1);
    return nullptr;
}

static void start(void *(*routine)(void *), const char *name)
{
    pthread_t thread;
    int before = started;
    pthread_create(&thread, nullptr, routine, nullptr);
    pthread_setname_np(thread, name);
    while (started == before)
        sched_yield();
}

APART static void hold_locks()
{
    pthread_mutex_lock(&ledger_lock);
    pthread_rwlock_wrlock(&index_lock);
    for (int i = 0; i < 3; i++)
        start(queues, "queuer");
    start(compares, "</script>\"\033[2J");
    start(is_signalled, "handler");
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
}

int main()
{
    hold_locks();
}
