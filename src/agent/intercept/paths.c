/* The commonest calls that hand the kernel a path, or a struct stat to fill. At a guard they would fail with EFAULT,
 * which changes what the program does and hides the bug. */
#include <sys/stat.h>

#include "agent/intercept/check.h"

/* The other arguments are integers or pointers, or are absent, so they can be passed on as words. */
#define REPLACE_CHECKING(name, checks)                                          \
    REPLACE(void *, name, void *first, void *second, void *third, void *fourth) \
    {                                                                           \
        checks;                                                                 \
        return NEXT(name)(first, second, third, fourth);                        \
    }

#define PATH(argument) check_string(argument, NO_LIMIT, 1)
#define STATUS(argument) check_write(argument, sizeof(struct stat))

#define REPLACE_WITH_64(name, checks) REPLACE_CHECKING(name, checks) REPLACE_CHECKING(name##64, checks)

REPLACE_WITH_64(open, PATH(first))
REPLACE_WITH_64(openat, PATH(second))
REPLACE_WITH_64(fopen, PATH(first))
REPLACE_WITH_64(stat, (PATH(first), STATUS(second)))
REPLACE_WITH_64(lstat, (PATH(first), STATUS(second)))
REPLACE_WITH_64(fstat, STATUS(second))
REPLACE_WITH_64(fstatat, (PATH(second), STATUS(third)))
REPLACE_CHECKING(__open_2, PATH(first))
REPLACE_CHECKING(__open64_2, PATH(first))
REPLACE_CHECKING(opendir, PATH(first))
REPLACE_CHECKING(access, PATH(first))
REPLACE_CHECKING(chdir, PATH(first))
REPLACE_CHECKING(mkdir, PATH(first))
REPLACE_CHECKING(rmdir, PATH(first))
REPLACE_CHECKING(unlink, PATH(first))
REPLACE_CHECKING(remove, PATH(first))
REPLACE_CHECKING(rename, (PATH(first), PATH(second)))
