/* A server that loses a session whenever a login fails. It serves 1,000 logins, and 1,000 more for each line of input.
 */
#include <stdbool.h>
#include <stdlib.h>

#include "ready.h"

typedef struct {
    char user[120];
    long expires;
} Session;

static Session *current;

static bool log_in(int number)
{
    Session *session = calloc(1, sizeof *session);
    if (!session)
        abort();
    snprintf(session->user, sizeof session->user, "user%d", number);
    if (number % 10 == 0)
        return false; // NOLINT(clang-analyzer-unix.Malloc): this is the bug
    free(current);
    current = session;
    return true;
}

int main(void)
{
    char line[80];
    do {
        for (int i = 0; i < 1000; i++)
            log_in(i);
        announce();
    } while (fgets(line, sizeof line, stdin));
    return 0;
}
