/* System calls that bypass libc. They leave errno alone, are no cancellation points, and cannot be intercepted by
 * another preloaded library. A failure is a negative errno value. */
#pragma once

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/syscall_x86_64.h"
#include "base/writer.h"

#define SYSTEM_CALL_(number, a, b, c, d, e, f, ...) \
    raw_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* SYSTEM_CALL(SYS_close, fd) */
#define SYSTEM_CALL(...) SYSTEM_CALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

enum { NANOSECONDS = 1000000000 };

/* Opens with O_CLOEXEC. */
int system_open(const char *path, int flags, unsigned mode);

/* For CLEANUP. Ignores a negative descriptor. */
void system_close(const int *fd);

/* Writes everything, or returns the error that stopped it. */
int system_write_all(int fd, const void *data, size_t size);

/* Reads the start of a file into `buffer`, NUL-terminated. Returns its length. */
long system_read_file(const char *path, char *buffer, size_t capacity);

/* The agent and the launcher compare these to tell whether a file is the one that was loaded. */
static inline uint64_t modified_nanoseconds(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * NANOSECONDS + (uint64_t)status->st_mtim.tv_nsec;
}

/* Appends `path`, with the working directory before it unless it is absolute. */
void system_absolute_path(Writer *writer, const char *path);

/* Sleeps while `*word` is `expected`, for at most `timeout_ms` unless that is negative. Works between processes. */
void futex_wait(const _Atomic uint32_t *word, uint32_t expected, long timeout_ms);
void futex_wake(const _Atomic uint32_t *word, int count);

/* Short-lived memory, from anywhere. NULL if there is none. */
void *scratch_map(size_t size);
void scratch_unmap(void *memory, size_t size);

/* The soft limit. */
uint64_t system_limit(int resource);

/* How many the calling thread may run on; at least 1. */
size_t system_processors(void);

uint64_t system_nanoseconds(int clock);

/* For memory that will be read at random. A small range is left as it is. */
void prefer_huge_pages(void *memory, size_t size);

/* MADV_GUARD_INSTALL and MADV_GUARD_REMOVE, of Linux 6.13. */
enum { ADVICE_GUARD_INSTALL = 102, ADVICE_GUARD_REMOVE = 103 };

bool guard_regions_work(void);
