/* The functions whose callers --check records. Each is an Api, and so names the first frame of a stored stack. */
#pragma once

/* clang-format off */

/* These return a new descriptor. */
#define OPENING_FUNCTIONS(X) \
    X(open) X(__open_2) X(__open64_2) X(creat) X(socket) X(eventfd) X(epoll_create) X(epoll_create1) \
    X(timerfd_create) X(inotify_init) X(inotify_init1) X(memfd_create) X(shm_open) X(mkstemp) X(mkostemp) \
    X(mkstemps) X(mkostemps) X(posix_openpt) X(pidfd_open)

/* These take one first. */
#define USING_FUNCTIONS(X) \
    X(read) X(pread) X(readv) X(preadv) X(preadv2) X(write) X(pwrite) X(writev) X(pwritev) X(pwritev2) X(recv) \
    X(recvfrom) X(recvmsg) X(recvmmsg) X(send) X(sendto) X(sendmsg) X(sendmmsg) X(lseek) X(fstat) X(fsync) \
    X(fdatasync) X(ftruncate) X(fchmod) X(fchown) X(fchdir) X(flock) X(ioctl) X(bind) X(listen) X(connect) \
    X(shutdown) X(getsockopt) X(setsockopt) X(getsockname) X(getpeername) X(epoll_wait) X(epoll_pwait) \
    X(timerfd_settime)

/* These do both. */
#define DERIVING_FUNCTIONS(X) \
    X(openat) X(__openat_2) X(__openat64_2) X(dup) X(accept) X(accept4)

#define CHECKED_FUNCTIONS(X) \
    X(pthread_mutex_lock) X(pthread_mutex_trylock) X(pthread_mutex_timedlock) X(pthread_mutex_clocklock) \
    X(pthread_mutex_unlock) X(pthread_mutex_destroy) X(pthread_rwlock_rdlock) X(pthread_rwlock_tryrdlock) \
    X(pthread_rwlock_timedrdlock) X(pthread_rwlock_clockrdlock) X(pthread_rwlock_wrlock) X(pthread_rwlock_trywrlock) \
    X(pthread_rwlock_timedwrlock) X(pthread_rwlock_clockwrlock) X(pthread_rwlock_unlock) X(pthread_rwlock_destroy) \
    X(pthread_cond_wait) X(pthread_cond_timedwait) X(pthread_cond_clockwait) X(pthread_join) X(mtx_lock) \
    X(mtx_trylock) X(mtx_timedlock) X(mtx_unlock) X(mtx_destroy) X(cnd_wait) X(cnd_timedwait) X(close) \
    X(close_range) X(closefrom) X(dup2) X(dup3) X(fcntl) X(pipe) X(pipe2) X(socketpair) X(signalfd) X(epoll_ctl) \
    X(sendfile) X(fopen) X(fdopen) X(freopen) X(freopen64) X(tmpfile) X(popen) X(fclose) X(pclose) X(opendir) \
    X(fdopendir) X(closedir) X(dlopen) X(dlmopen) X(dlclose) X(dlsym) X(dlvsym) \
    OPENING_FUNCTIONS(X) USING_FUNCTIONS(X) DERIVING_FUNCTIONS(X)

/* clang-format on */
