/* Right and wrong uses of locks. The names of the innocent cases begin with "fine". */
#include "case.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#define APART __attribute__((noinline)) static

static pthread_mutex_t ledger, audit, gate;
static pthread_rwlock_t catalog, prices;
static pthread_cond_t changed;
static pthread_barrier_t barrier;

static void in_thread(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, routine, argument);
    pthread_join(thread, NULL);
}

APART void nest(pthread_mutex_t *outer, pthread_mutex_t *inner)
{
    pthread_mutex_lock(outer); // outer
    pthread_mutex_lock(inner); // inner
    pthread_mutex_unlock(inner);
    pthread_mutex_unlock(outer);
}

APART void *transfer(void *guard)
{
    guard ? pthread_mutex_lock(guard) : 0;
    nest(&ledger, &audit);
    guard ? pthread_mutex_unlock(guard) : 0;
    return NULL;
}

APART void *review(void *guard)
{
    guard ? pthread_mutex_lock(guard) : 0;
    nest(&audit, &ledger);
    guard ? pthread_mutex_unlock(guard) : 0;
    return NULL;
}

static pthread_mutex_t *mutex_of_type(pthread_mutex_t *mutex, int type, int robustness)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robustness);
    pthread_mutex_init(mutex, &attributes);
    return mutex;
}

CASE(inversion)
{
    for (int i = 0; i < 3; i++) {
        in_thread(transfer, NULL);
        in_thread(review, NULL);
    }
}

static void *nest_pair(void *pair)
{
    nest(((pthread_mutex_t **)pair)[0], ((pthread_mutex_t **)pair)[1]);
    return NULL;
}

/* The arguments are pairs of numbers: the outer lock and the inner. */
CASE(pairs)
{
    pthread_mutex_t *locks = calloc(1000, sizeof(pthread_mutex_t));
    for (char **word = arguments; *word; word += 2)
        in_thread(nest_pair, (pthread_mutex_t *[]){&locks[atoi(word[0])], &locks[atoi(word[1])]});
    free(locks);
}

CASE(guarded_only_once)
{
    in_thread(transfer, &gate);
    in_thread(review, &gate);
    in_thread(transfer, NULL);
}

CASE(guarded_for_reading)
{
    pthread_rwlock_rdlock(&catalog);
    transfer(NULL);
    review(NULL);
    pthread_rwlock_unlock(&catalog);
}

static void nest_rwlocks(pthread_rwlock_t *outer, pthread_rwlock_t *inner, int (*lock)(pthread_rwlock_t *))
{
    pthread_rwlock_rdlock(outer);
    lock(inner);
    pthread_rwlock_unlock(inner);
    pthread_rwlock_unlock(outer);
}

CASE(writers_in_both_orders)
{
    nest_rwlocks(&catalog, &prices, pthread_rwlock_wrlock);
    nest_rwlocks(&prices, &catalog, pthread_rwlock_wrlock);
}

CASE(standard_mutexes)
{
    mtx_t locks[2];
    mtx_init(&locks[0], mtx_plain), mtx_init(&locks[1], mtx_plain);
    for (int i = 0; i < 2; i++)
        mtx_lock(&locks[i]), mtx_lock(&locks[!i]), mtx_unlock(&locks[!i]), mtx_unlock(&locks[i]);
}

/* Enough locks come and go for the graph to be swept many times. */
CASE(inversion_across_churn)
{
    transfer(NULL);
    for (int i = 0; i < 100000; i++) {
        pthread_mutex_t *passing = calloc(1, sizeof(pthread_mutex_t));
        nest(passing, &gate);
        nest(&ledger, passing);
        free(passing);
    }
    review(NULL);
}

CASE(fine_with_guard)
{
    in_thread(transfer, &gate);
    in_thread(review, &gate);
}

CASE(fine_with_tries)
{
    transfer(NULL);
    pthread_mutex_lock(&audit);
    CHECK(pthread_mutex_trylock(&ledger) == 0);
    CHECK(pthread_mutex_trylock(&ledger) == EBUSY);
    pthread_mutex_unlock(&ledger);
    CHECK(pthread_mutex_timedlock(&ledger, &(struct timespec){0}) == 0);
    pthread_mutex_unlock(&audit);
    pthread_mutex_unlock(&ledger);
}

CASE(fine_with_readers)
{
    nest_rwlocks(&catalog, &prices, pthread_rwlock_rdlock);
    nest_rwlocks(&prices, &catalog, pthread_rwlock_rdlock);
    nest_rwlocks(&prices, &prices, pthread_rwlock_rdlock);
}

APART void nest_on_stack(int first)
{
    pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
    nest(&locks[first], &locks[!first]);
}

CASE(fine_with_reuse)
{
    for (int i = 0; i < 2; i++)
        nest_on_stack(OPAQUE(i));
    transfer(NULL);
    pthread_mutex_init(&audit, NULL);
    review(NULL);
    memset(&ledger, 0, sizeof ledger);
    transfer(NULL);
    memcpy(&gate, &ledger, sizeof gate);
    nest(&audit, &gate);
    for (int i = 0; i < 2; i++) {
        pthread_mutex_t *locks = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        nest(&locks[i], &locks[!i]);
        munmap(locks, 4096);
    }
}

CASE(fine_with_a_link_that_has_ended)
{
    pthread_mutex_t *link = calloc(1, sizeof(pthread_mutex_t));
    nest(&ledger, link);
    nest(link, &audit);
    free(link);
    review(NULL);
}

static void *take(void *mutex)
{
    pthread_mutex_lock(mutex); // take
    return NULL;
}

CASE(fine_with_other_types)
{
    mutex_of_type(&ledger, PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_STALLED);
    pthread_mutex_lock(&ledger);
    nest(&audit, &ledger);
    pthread_mutex_unlock(&ledger);
    pthread_mutex_lock(mutex_of_type(&gate, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED));
    CHECK(pthread_mutex_lock(&gate) == EDEADLK && pthread_mutex_unlock(&gate) == 0);
    in_thread(take, mutex_of_type(&gate, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST));
    CHECK(pthread_mutex_lock(&gate) == EOWNERDEAD && pthread_mutex_unlock(&gate) == 0);
    CHECK(pthread_mutex_lock(&gate) == ENOTRECOVERABLE);
}

CASE(fine_with_many_held)
{
    static pthread_mutex_t locks[200];
    for (int i = 0; i < 200; i++)
        pthread_mutex_lock(&locks[i]);
    for (int i = 0; i < 200; i++)
        pthread_mutex_unlock(&locks[i]);
}

static void unlock(void *mutex)
{
    pthread_mutex_unlock(mutex);
}

static void *wait_for_ever(void *mutex)
{
    pthread_mutex_lock(mutex);
    pthread_cleanup_push(unlock, mutex);
    pthread_barrier_wait(&barrier);
    for (;;)
        pthread_cond_wait(&changed, mutex);
    pthread_cleanup_pop(1);
}

CASE(fine_with_cancelling_and_fork)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, wait_for_ever, &gate);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&ledger);
    pthread_mutex_lock(&audit);
    int status;
    if (fork() == 0) {
        pthread_mutex_unlock(&ledger);
        pthread_mutex_init(&audit, NULL);
        transfer(NULL);
        exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
}

static void *contend(void *unused)
{
    static long count;
    for (int i = 0; i < 20000; i++) {
        pthread_mutex_t *own = calloc(1, sizeof(pthread_mutex_t));
        pthread_mutex_lock(own);
        (i % 3 ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&catalog);
        pthread_mutex_lock(&ledger);
        pthread_mutex_lock(&audit);
        pthread_mutex_unlock(&ledger);
        if (++count % 64 == 0)
            sched_yield();
        pthread_mutex_unlock(&audit);
        pthread_rwlock_unlock(&catalog);
        pthread_mutex_unlock(own);
        free(own);
    }
    return unused;
}

CASE(fine_under_contention)
{
    pthread_t threads[8];
    for (int i = 0; i < 8; i++)
        pthread_create(&threads[i], NULL, contend, NULL);
    for (int i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
}

CASE(unlock_twice)
{
    transfer(NULL);
    pthread_mutex_unlock(&ledger); // access
}

static void *take_and_stay(void *mutex)
{
    take(mutex);
    pthread_barrier_wait(&barrier);
    for (;;)
        pause();
}

static pthread_mutex_t *held_by_another(pthread_mutex_t *mutex)
{
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&(pthread_t){0}, NULL, take_and_stay, mutex);
    pthread_barrier_wait(&barrier);
    return mutex;
}

CASE(unlock_anothers)
{
    pthread_mutex_unlock(held_by_another(&ledger)); // access
}

CASE(unlock_free_rwlock)
{
    pthread_rwlock_unlock(&catalog); // access
}

CASE(destroy_held)
{
    pthread_mutex_destroy(take(&ledger) ? NULL : &ledger); // access
}

CASE(free_held)
{
    char *block = calloc(1, 200);
    held_by_another((pthread_mutex_t *)(block + 80));
    free(block); // access
}

CASE(exit_holding)
{
    in_thread(take, &ledger);
}

CASE(wait_without_mutex)
{
    pthread_cond_timedwait(&changed, &ledger, &(struct timespec){0}); // access
}

CASE(relock)
{
    take(&ledger);
    pthread_mutex_lock(&ledger); // access
}

CASE(upgrade)
{
    pthread_rwlock_rdlock(&catalog);
    pthread_rwlock_wrlock(&catalog); // access
}

static pthread_mutex_t forks[100];
static int diners;

static void *dine(void *seat)
{
    pthread_mutex_lock(&forks[(long)seat]);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&forks[((long)seat + 1) % diners]); // hungry
    return NULL;
}

CASE(deadlock)
{
    pthread_barrier_init(&barrier, NULL, (unsigned)(diners = atoi(arguments[0])));
    for (long seat = 1; seat < diners; seat++)
        pthread_create(&(pthread_t){0}, NULL, dine, (void *)seat);
    dine(0);
}

CASE(deadlock_by_join)
{
    pthread_mutex_lock(&ledger);
    in_thread(take, &ledger);
}
