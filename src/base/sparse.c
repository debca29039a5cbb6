#include "base/sparse.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"

bool sparse_is_hole(const void *page, size_t left)
{
    static const char zeros[PAGE_BYTES];
    return left >= PAGE_BYTES && memcmp(page, zeros, PAGE_BYTES) == 0;
}

int sparse_write(int fd, const void *data, size_t size)
{
    const char *bytes = data;
    for (size_t start = 0, end; start < size; start = end) {
        bool hole = sparse_is_hole(bytes + start, size - start);
        for (end = start + PAGE_BYTES; end < size && sparse_is_hole(bytes + end, size - end) == hole;)
            end += PAGE_BYTES;
        end = min_u64(end, size);
        int code = hole ? (lseek(fd, (off_t)(end - start), SEEK_CUR) < 0 ? errno : 0)
                        : -system_write_all(fd, bytes + start, end - start);
        if (code)
            return code;
    }
    return 0;
}

int sparse_finish(int fd)
{
    return ftruncate(fd, lseek(fd, 0, SEEK_CUR)) == 0 ? 0 : errno;
}
