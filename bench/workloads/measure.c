/* measure FD COMMAND...: runs it, and writes its wall seconds, CPU seconds and peak kilobytes to the descriptor. A
 * child's peak is never below that of the process that started it, so this one is kept small. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char **argv)
{
    int fd = argc > 2 ? (int)strtol(argv[1], NULL, 10) : -1, child, status;
    struct rusage usage;
    double start = now();
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) != 0 || posix_spawnp(&child, argv[2], NULL, NULL, argv + 2, environ) != 0 ||
        wait4(child, &status, 0, &usage) != child)
        return 127;
    dprintf(fd, "%f %f %ld\n", now() - start, seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
