#include "cli/meter.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/progress.h"
#include "base/system.h"

enum { FIRST_NANOSECONDS = NANOSECONDS / 2, LATER_NANOSECONDS = NANOSECONDS / 10 };

static uint64_t due; /* 0: never */
static bool is_shown;

static void show(const char *what, uint64_t done, uint64_t total)
{
    uint64_t now = system_nanoseconds(CLOCK_MONOTONIC);
    if (!due || now < due)
        return;
    due = now + LATER_NANOSECONDS;
    is_shown = true;
    if (total)
        fprintf(stderr, "\r%s: %.0f%%\033[K\r", what, 100 * (double)done / (double)total);
    else
        fprintf(stderr, "\r%s...\033[K\r", what);
    fflush(stderr);
}

static void cancel(int number)
{
    (void)number;
    progress_set_cancelled(true);
}

void meter_show_only(void)
{
    progress_set_watcher(show);
}

void meter_install(void)
{
    sigaction(SIGINT, &(struct sigaction){.sa_handler = cancel, .sa_flags = SA_RESTART}, NULL);
    meter_show_only();
}

void meter_allow(bool allowed)
{
    due = allowed && isatty(STDERR_FILENO) ? system_nanoseconds(CLOCK_MONOTONIC) + FIRST_NANOSECONDS : 0;
}

void meter_clear(void)
{
    if (is_shown) {
        fputs("\r\033[K", stderr);
        fflush(stderr);
    }
    is_shown = false;
}
