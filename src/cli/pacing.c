#include "cli/pacing.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/system.h"
#include "cli/commands.h"

enum { PROGRESS_NANOSECONDS = NANOSECONDS / 4 };

static sigset_t ending_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGHUP);
    return set;
}

/* Returns false if it was asked to end. */
static bool sleep_until(uint64_t time)
{
    sigset_t ending = ending_signals();
    for (;;) {
        uint64_t left = time - min_u64(time, system_nanoseconds(CLOCK_MONOTONIC));
        if (sigtimedwait(&ending, NULL, &(struct timespec){(time_t)(left / NANOSECONDS), (long)(left % NANOSECONDS)}) >
            0)
            return false;
        if (left == 0 || system_nanoseconds(CLOCK_MONOTONIC) >= time)
            return true;
    }
}

static void show_progress(const SamplingPlan *plan, const Profile *profile, uint64_t probes, uint64_t elapsed)
{
    fprintf(stderr, "\rinquest: %s: %lu probes in %.0f s; Ctrl-C ends it\033[K",
            profile->stall.happened ? "following a stall"
            : plan->stall           ? "waiting for a stall"
                                    : "profiling",
            probes, (double)elapsed / NANOSECONDS);
    fflush(stderr);
}

/* A probe falls anywhere in the first half of its interval, so that it does not keep step with a timer of the
 * program's. After a slow one we rest as long as it took, and so never take more than half a processor. */
static uint64_t time_of_next(const SamplingPlan *plan, uint64_t *slot, uint64_t began)
{
    uint64_t now = system_nanoseconds(CLOCK_MONOTONIC);
    *slot = max_u64(*slot + plan->interval, now + min_u64(now - began, plan->interval) - plan->interval / 2);
    return max_u64(*slot + hash_word(now, began) % (plan->interval / 2 + 1), now);
}

static Error *take_probes(Sampler *sampler, const SamplingPlan *plan, Limits limits, Profile *profile)
{
    Error *error = NULL;
    bool shows_progress = isatty(STDERR_FILENO);
    uint64_t start = system_nanoseconds(CLOCK_MONOTONIC), slot = start, shown = 0, probes = 0;
    for (uint64_t began = start; sampler_probe(sampler, &error) && ++probes != limits.probes;) {
        uint64_t next = time_of_next(plan, &slot, began);
        if (shows_progress && began - shown >= PROGRESS_NANOSECONDS)
            show_progress(plan, profile, probes, (shown = began) - start);
        if ((limits.duration && slot - start >= limits.duration && !profile->stall.happened) || !sleep_until(next))
            break;
        began = system_nanoseconds(CLOCK_MONOTONIC);
    }
    fputs(shown ? "\r\033[K" : "", stderr);
    fflush(stderr);
    return error;
}

/* Three files are kept open for each thread. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

Error *profile_live(Target *target, Symbolizer *symbolizer, const SamplingPlan *plan, Limits limits, Profile *profile)
{
    sigset_t ending = ending_signals(), mask;
    sigprocmask(SIG_BLOCK, &ending, &mask);
    signal(SIGXFSZ, SIG_IGN);
    allow_many_descriptors();
    AUTO_FREE char *news =
        format_text("%s process %d", plan->stall ? "waiting for a stall of" : "profiling", target_pid(target));
    Sampler *sampler;
    Error *error = sampler_start(target, symbolizer, plan, profile, &sampler);
    if (!error && !isatty(STDERR_FILENO))
        cli_complain(news);
    if (!error)
        error = take_probes(sampler, plan, limits, profile);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    sampler_finish(sampler);

    return error || profile->probes.count ? error
                                          : error_create(0, "process %d ended before the first probe", profile->pid);
}
