#include "waits/file_locks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/lines.h"
#include "target/descriptors.h"

/* "1: FLOCK  ADVISORY  WRITE 412 fe:00:1234 0 EOF". A stop takes our waiter off the list, so the range that it wants is
 * not known, and the holder is named only if the file has just one. */
static int only_holder(const struct stat *file)
{
    AUTO_FREE char *place = format_text(" %02x:%02x:%lu ", major(file->st_dev), minor(file->st_dev), file->st_ino);
    CLEANUP(line_reader_close) LineReader *lines = NULL;
    Error *error = line_reader_open("/proc/locks", &lines);
    long holder = 0;
    for (Line line; !error && line_reader_next(lines, &line);) {
        char *at = strstr(line.text, place);
        if (!at || strstr(line.text, "->"))
            continue;
        *at = '\0';
        long pid = strrchr(line.text, ' ') ? strtol(strrchr(line.text, ' '), NULL, 10) : -1;
        holder = holder == 0 || holder == pid ? pid : -1;
    }
    error_destroy(error);
    return holder > 0 ? (int)holder : 0;
}

void file_lock_describe(const Target *target, int fd, Lock *lock)
{
    if (!target_is_live(target))
        return;
    CLEANUP(descriptors_deinit) Descriptors descriptors = {.target = target};
    AUTO_FREE char *path = format_text("/proc/%d/fd/%d", target_view(target), fd);
    struct stat file;
    lock->name = descriptors_describe(&descriptors, fd);
    lock->holder = stat(path, &file) == 0 ? only_holder(&file) : 0;
    lock->holder_kind = lock->holder ? HOLDER_PROCESS : HOLDER_UNKNOWN;
}
