/* Two threads that take two locks in opposite orders. The barrier makes certain what would otherwise be bad luck. */
#include <pthread.h>

#include "ready.h"

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t bad_luck;

static void *transfer(void *unused)
{
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&bad_luck);
    pthread_mutex_lock(&ledger);
    return unused;
}

static void *audit(void *unused)
{
    pthread_mutex_lock(&ledger);
    pthread_barrier_wait(&bad_luck);
    pthread_mutex_lock(&accounts);
    return unused;
}

/* glibc sets a mutex's word to 2 when somebody waits for it. */
static void await_waiter(pthread_mutex_t *mutex)
{
    while (__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) != 2)
        sched_yield();
}

int main(void)
{
    pthread_t first, second;
    pthread_barrier_init(&bad_luck, NULL, 2);
    pthread_create(&first, NULL, transfer, NULL);
    pthread_create(&second, NULL, audit, NULL);
    await_waiter(&accounts);
    await_waiter(&ledger);
    announce();
    return pthread_join(first, NULL);
}
