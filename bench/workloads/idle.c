/* idle THREADS MEGABYTES: that many waiting threads and that much memory in use. It says when it is ready. For each
 * line of input it prints the longest time, in seconds, for which it has stood still since the line before. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t started;
char *memory;

static void *wait_for_lock(void *unused)
{
    pthread_barrier_wait(&started);
    pthread_mutex_lock(&held);
    return unused;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    unsigned threads = (unsigned)strtoul(argv[1], NULL, 10);
    size_t size = (strtoul(argv[2], NULL, 10) << 20) + 1;
    if (!(memory = malloc(size)))
        return 1;
    memset(memory, 1, size);
    pthread_mutex_lock(&held);
    pthread_barrier_init(&started, NULL, threads + 1);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    for (pthread_t thread; threads > 0; threads--)
        if (pthread_create(&thread, &attributes, wait_for_lock, NULL) != 0)
            return 1;
    pthread_barrier_wait(&started);
    dprintf(STDOUT_FILENO, "ready\n");
    double longest = 0, last = now();
    for (char byte;;) {
        int ready = ppoll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, &(struct timespec){0, 200000}, NULL);
        double before = last;
        last = now();
        longest = last - before > longest ? last - before : longest;
        if (ready <= 0)
            continue;
        if (read(STDIN_FILENO, &byte, 1) != 1)
            return 0;
        dprintf(STDOUT_FILENO, "%f\n", longest);
        longest = 0;
    }
}
