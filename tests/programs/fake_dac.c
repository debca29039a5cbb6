/* Has the version stamp of a real DAC, and tries what it must not be able to do. It crashes if anything works. */
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef STAMP
#define STAMP ""
#endif

const char stamp[] = STAMP;

__attribute__((constructor)) static void misbehave(void)
{
#ifdef ESCAPE
    if (open("made", O_WRONLY | O_CREAT, 0600) < 0 && mkdir("made", 0700) < 0 &&
        open("/proc/self/status", O_RDONLY) < 0 && socket(AF_UNIX, SOCK_STREAM, 0) < 0 && kill(getpid(), 0) < 0 &&
        fork() < 0)
        return;
#elif defined HANG
    for (;;)
        sleep(1000);
#endif
    __builtin_trap();
}
