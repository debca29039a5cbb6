#include "cli/unfinished.h"

#include <signal.h>
#include <unistd.h>

#include "base/compiler.h"

enum { MOST_AT_ONCE = 8 };

static const char *_Atomic paths[MOST_AT_ONCE];
static int owner; /* a forked child must leave them */

void unfinished_remove(void)
{
    for (size_t i = 0; i < MOST_AT_ONCE && getpid() == owner; i++) {
        const char *path = paths[i];
        if (path)
            unlink(path);
    }
}

static void remove_and_end(int number)
{
    unfinished_remove();
    raise(number);
}

static void replace(const char *old, const char *path)
{
    for (size_t i = 0; i < MOST_AT_ONCE; i++) {
        if (paths[i] == old) {
            paths[i] = path;
            return;
        }
    }
}

void unfinished_add(const char *path)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    owner = getpid();
    replace(NULL, path);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction usual;
        if (sigaction(endings[i], NULL, &usual) == 0 && usual.sa_handler == SIG_DFL)
            sigaction(endings[i], &(struct sigaction){.sa_handler = remove_and_end, .sa_flags = (int)SA_RESETHAND},
                      NULL);
    }
}

void unfinished_forget(const char *path)
{
    replace(path, NULL);
}
