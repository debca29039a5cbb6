#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>

int system_open(const char *path, int flags, unsigned mode)
{
    return (int)SYSTEM_CALL(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, mode);
}

void system_close(const int *fd)
{
    if (*fd >= 0)
        SYSTEM_CALL(SYS_close, *fd);
}

int system_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        long written = SYSTEM_CALL(SYS_write, fd, (const char *)data + done, size - done);
        if (written > 0)
            done += (size_t)written;
        else if (written != -EINTR)
            return written == 0 ? -EIO : (int)written;
    }
    return 0;
}

long system_read_file(const char *path, char *buffer, size_t capacity)
{
    CLEANUP(system_close) int fd = system_open(path, O_RDONLY, 0);
    long length = fd < 0 ? fd : 0;
    for (long got = 1; length >= 0 && got != 0 && (size_t)length < capacity - 1;) { /* a pipe gives it in pieces */
        got = SYSTEM_CALL(SYS_read, fd, buffer + length, capacity - 1 - (size_t)length);
        length = got >= 0 ? length + got : got == -EINTR ? length : got;
    }
    buffer[length < 0 ? 0 : length] = '\0';
    return length;
}

void system_absolute_path(Writer *writer, const char *path)
{
    if (path[0] != '/') {
        long size = SYSTEM_CALL(SYS_getcwd, writer->data + writer->length, writer->capacity - writer->length);
        if (size > 0) {
            writer->length += (size_t)size - 1;
            writer_char(writer, '/');
        }
    }
    writer_text(writer, path);
}

void futex_wait(const _Atomic uint32_t *word, uint32_t expected, long timeout_ms)
{
    struct timespec timeout = {.tv_sec = timeout_ms / 1000, .tv_nsec = timeout_ms % 1000 * 1000000};
    SYSTEM_CALL(SYS_futex, word, FUTEX_WAIT, expected, timeout_ms < 0 ? NULL : &timeout);
}

void futex_wake(const _Atomic uint32_t *word, int count)
{
    SYSTEM_CALL(SYS_futex, word, FUTEX_WAKE, count);
}

void *scratch_map(size_t size)
{
    long result =
        SYSTEM_CALL(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return result < 0 ? NULL : (void *)result;
}

void scratch_unmap(void *memory, size_t size)
{
    if (memory)
        SYSTEM_CALL(SYS_munmap, memory, size);
}

uint64_t system_limit(int resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    SYSTEM_CALL(SYS_prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur;
}

size_t system_processors(void)
{
    uint64_t mask[KIB / sizeof(uint64_t)] = {0};
    SYSTEM_CALL(SYS_sched_getaffinity, 0, sizeof mask, mask);
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(mask); i++)
        count += (size_t)__builtin_popcountll(mask[i]);
    return max_u64(count, 1);
}

uint64_t system_nanoseconds(int clock)
{
    struct timespec now = {0};
    SYSTEM_CALL(SYS_clock_gettime, clock, &now);
    return (uint64_t)now.tv_sec * NANOSECONDS + (uint64_t)now.tv_nsec;
}

void prefer_huge_pages(void *memory, size_t size)
{
    Address start = align_up((Address)memory, HUGE_PAGE_BYTES),
            end = align_down((Address)memory + size, HUGE_PAGE_BYTES);
    if (memory && start < end)
        SYSTEM_CALL(SYS_madvise, start, end - start, MADV_HUGEPAGE);
}

/* Some sandboxes accept advice that they do not implement, so see whether a system call really stumbles on the page. */
bool guard_regions_work(void)
{
    void *page = scratch_map(PAGE_BYTES);
    bool works = page && SYSTEM_CALL(SYS_madvise, page, PAGE_BYTES, ADVICE_GUARD_INSTALL) == 0 &&
                 SYSTEM_CALL(SYS_rt_sigprocmask, SIG_BLOCK, page, NULL, sizeof(uint64_t)) == -EFAULT;
    scratch_unmap(page, PAGE_BYTES);
    return works;
}
