/* For cases that print their process ID, and when their input ends, what their threads have noticed. */
#pragma once

#include "case.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static atomic_int surprises, started;
static sem_t gate; /* each character of input releases it */

/* Returns once the thread has counted itself as started. */
static void start_thread(void *(*begin)(void *), void *routine, const char *name)
{
    pthread_t thread;
    int before = started;
    CHECK(pthread_create(&thread, NULL, begin, routine) == 0);
    pthread_setname_np(thread, name);
    while (started == before)
        sched_yield();
}

static void serve(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
    while (getchar() != EOF)
        sem_post(&gate);
    printf("%d surprises\n", surprises);
}
