/* Right and wrong uses of descriptors. The names of the innocent cases begin with "fine". */
#include "case.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

CASE(close_twice)
{
    int fd = open("/dev/null", O_RDONLY);     // opened
    close(fd);                                // closed
    CHECK(close(fd) == -1 && errno == EBADF); // access
}

CASE(close_a_pair_twice)
{
    int pair[2];
    CHECK(pipe(pair) == 0); // opened
    for (int i = 0; i < OPAQUE(2); i++)
        close(pair[i]); // closed
    for (int i = 0; i < OPAQUE(2); i++)
        close(pair[i]); // access
}

CASE(close_after_fclose)
{
    FILE *stream = fopen("/dev/null", "r"); // opened
    int fd = fileno(stream);
    fclose(stream); // closed
    close(fd);      // access
}

CASE(close_twice_and_crash)
{
    int fd = dup(0); // opened
    close(fd);       // closed
    close(fd);       // access
    abort();
}

CASE(write_after_close)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);         // opened
    close(fd);                                        // closed
    CHECK(write(fd, "x", 1) == -1 && errno == EBADF); // access
}

CASE(watch_after_close)
{
    int set = epoll_create1(0), fd = fcntl(set, F_DUPFD, 40); // opened
    close(fd);                                                // closed
    epoll_ctl(set, EPOLL_CTL_DEL, fd, NULL);                  // access
    close(set);
}

CASE(close_under_a_stream)
{
    FILE *stream = fdopen(dup(1), "w"); // opened
    close(fileno(stream));              // access
    fclose(stream);
}

CASE(leak)
{
    for (int i = 0; i < OPAQUE(3); i++)
        open("/dev/null", O_RDONLY); // opened
    static FILE *volatile kept;
    kept = fopen("/dev/zero", "r");
    if (fork() == 0)
        exit(0);
    wait(NULL);
}

CASE(fine_with_loops)
{
    for (int round = 0; round < OPAQUE(3); round++) {
        close(open("/dev/null", O_RDONLY));
        CHECK(dup2(0, 4) == 4 && fdopen(4, "r"));
        for (int fd = round < 2 ? 3 : 100; fd >= 3 && fd <= 100; fd += round < 2 ? 1 : -1)
            close(fd);
    }
}

CASE(fine_with_probes)
{
    int fd = open("/dev/null", O_RDONLY);
    CHECK(write(fd, "x", 1) == -1 && errno == EBADF);
    close(fd);
    CHECK(fcntl(fd, F_GETFD) == -1 && close(-1) == -1 && close(500) == -1 && read(501, &fd, 1) == -1);
}

CASE(fine_with_the_unseen)
{
    close(open("/dev/null", O_RDONLY));
    int fd = (int)syscall(SYS_open, "/dev/null", O_RDONLY);
    CHECK(write(fd, "x", 1) == -1 && close(fd) == 0);
    syscall(SYS_close, open("/dev/null", O_RDONLY));
    syscall(SYS_open, "/dev/zero", O_RDONLY);
    closedir(fdopendir(open("/", O_RDONLY)));
    pclose(popen("true", "r"));
    open("/dev/null", O_RDONLY);
    closefrom(fd + 1);
    close(0);
    open("/dev/null", O_RDONLY);
}

CASE(fine_with_children)
{
    FILE *stream = tmpfile();
    int fd = fileno(stream), status;
    if (fork() == 0)
        exit(close(fd));
    CHECK(wait(&status) > 0 && status == 0);
    if (vfork() == 0)
        _exit(close(fd));
    CHECK(wait(&status) > 0 && status == 0 && fclose(stream) == 0);
}
