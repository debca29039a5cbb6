/* Four workers that share a journal, and wait for its slow disk while they hold its lock. */
#include <pthread.h>
#include <stdbool.h>

#include "ready.h"

static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;

static void flush_to_disk(void)
{
    usleep(5000);
}

static void append(void)
{
    pthread_mutex_lock(&journal_lock);
    flush_to_disk();
    pthread_mutex_unlock(&journal_lock);
}

static void *serve(void *unused)
{
    while (true)
        append();
    return unused;
}

int main(void)
{
    pthread_t worker;
    for (int i = 0; i < 4; i++)
        pthread_create(&worker, NULL, serve, NULL);
    announce();
    return pthread_join(worker, NULL);
}
