#include "dump/triggers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#include "base/cgroup.h"
#include "base/system.h"
#include "base/text.h"
#include "layout/incident.h"
#include "target/proc.h"

enum { LOOK_NANOSECONDS = NANOSECONDS / 10, CPU_WINDOW_NANOSECONDS = NANOSECONDS };

#define FIELD(field) .offset = offsetof(Triggers, field)

/* With these names, the parser's complaints read as the user wrote it. */
static const Option kinds[] = {
    {"on crash", NULL, "", OPTION_FLAG, FIELD(crash)},
    {"on exit", NULL, "", OPTION_FLAG, FIELD(exit)},
    {"on signal", "SIG", "", OPTION_ANY_SIGNAL, FIELD(signals)},
    {"on cpu", "PERCENT", "", OPTION_NUMBER, FIELD(cpu), .minimum = 1, .maximum = 100000},
    {"on rss", "SIZE|N%", "", OPTION_SIZE_OR_SHARE, FIELD(rss), .minimum = KIB, .maximum = 65536UL * GIB},
    {"on threads", "N", "", OPTION_NUMBER, FIELD(threads), .minimum = 1, .maximum = INT32_MAX},
    {"on fds", "N", "", OPTION_NUMBER, FIELD(descriptors), .minimum = 1, .maximum = INT32_MAX},
    {"on every", "DURATION", "", OPTION_DURATION, FIELD(every), .minimum = 1},
    {0},
};

bool triggers_parse(const OptionList *texts, Triggers *triggers, Writer *error)
{
    OptionParser parser = {.table = kinds, .values = triggers, .error = error};
    uint64_t signals = 0;
    for (size_t i = 0; i < texts->count; i++) {
        const char *type = text_after_any_case(texts->items[i], "exception");
        if (type && (!*type || (*type == '=' && type[1]))) {
            triggers->exceptions.items[triggers->exceptions.count++] = *type ? type + 1 : "*";
            continue;
        }
        AUTO_FREE char *word = format_text("--on %s", texts->items[i]);
        for (char *at = word; *at && *at != '='; at++)
            *at = ascii_lower(*at);
        if (text_after(word, "--on cpu=") && word[strlen(word) - 1] == '%')
            word[strlen(word) - 1] = '\0';
        triggers->signals = 0;
        if (option_parse(&parser, (char *[]){word, NULL}) == 0)
            return false;
        signals |= triggers->signals ? 1UL << (triggers->signals - 1) : 0;
    }
    triggers->signals = signals;
    return true;
}

Interests triggers_interests(const Triggers *triggers)
{
    return (Interests){.ending = triggers->crash || triggers->exit || triggers->exceptions.count,
                       .signals = triggers->signals};
}

typedef struct {
    uint64_t wall;
    uint64_t cpu;
} Times;

static Times times_of(int pid)
{
    clockid_t clock;
    struct timespec used = {0};
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &used);
    return (Times){system_nanoseconds(CLOCK_MONOTONIC), (uint64_t)used.tv_sec * NANOSECONDS + (uint64_t)used.tv_nsec};
}

static char *check_cpu(uint64_t limit, int pid, Times *before)
{
    Times now = times_of(pid);
    if (now.wall - before->wall < CPU_WINDOW_NANOSECONDS)
        return NULL;
    uint64_t percent = now.cpu > before->cpu ? (now.cpu - before->cpu) / ((now.wall - before->wall) / 100) : 0;
    *before = now;
    return percent >= limit ? format_text("it used %lu%% of a processor", percent) : NULL;
}

static char *check_memory(uint64_t limit, const Target *target)
{
    char text[128] = "";
    target_read_file(target, "statm", text, sizeof text - 1);
    const char *second = strchr(text, ' ');
    uint64_t resident = second ? strtoull(second, NULL, 10) * PAGE_BYTES : 0;
    if (limit & PERCENTAGE)
        limit = memory_available_to(target_view(target)) / 100 * (limit & ~PERCENTAGE);
    return resident >= limit ? format_text("it has %.1f MB in memory", (double)resident / MIB) : NULL;
}

static char *check_count(uint64_t limit, IdList ids, const char *things)
{
    free(ids.items);
    return ids.count >= limit ? format_text("it has %zu %s", ids.count, things) : NULL;
}

static char *check_levels(const Triggers *triggers, const Target *target)
{
    char *reason = triggers->rss ? check_memory(triggers->rss, target) : NULL;
    if (!reason && triggers->threads)
        reason = check_count(triggers->threads, proc_threads(target_pid(target)), "threads");
    if (!reason && triggers->descriptors)
        reason = check_count(triggers->descriptors, proc_descriptors(target_pid(target)), "open descriptors");
    return reason;
}

static char *check_event(const Triggers *triggers, const Event *event, bool cooling)
{
    if (event->kind == EVENT_BREAKPOINT)
        return cooling ? NULL : copy_text("it throws");
    int number = event->signal.si_signo;
    bool chosen = number && (triggers->signals >> (number - 1) & 1);
    bool fires = event->kind == EVENT_SIGNAL
                     ? !cooling
                     : event->kind != EVENT_NONE &&
                           (chosen || triggers->exit || (triggers->crash && event->kind == EVENT_CRASH));
    if (!fires)
        return NULL;
    if (WIFEXITED(event->status))
        return format_text("it is exiting with status %d", WEXITSTATUS(event->status));
    char name[32];
    Writer writer = WRITER_OVER(name);
    signal_name(&writer, WTERMSIG(event->status));
    return format_text("it %s %s",
                       event->kind == EVENT_SIGNAL  ? "got"
                       : event->kind == EVENT_CRASH ? "has crashed with"
                                                    : "is being ended by",
                       name);
}

char *triggers_await(const Triggers *triggers, Tracer *tracer, const EventSource *source, uint64_t cool_down,
                     Event *event)
{
    const Target *target = tracer->target;
    Times start = times_of(target_pid(target)), before = start;
    for (uint64_t nap = 0;
         (*event = source ? source->next(source->context, tracer, nap) : tracer_next(tracer, nap)).kind !=
         EVENT_GONE;) {
        uint64_t elapsed = system_nanoseconds(CLOCK_MONOTONIC) - start.wall;
        char *reason = check_event(triggers, event, elapsed < cool_down);
        if (reason)
            return reason;
        *event = (Event){.kind = EVENT_NONE};
        nap = LOOK_NANOSECONDS;
        if (tracer->ending)
            continue;
        if (triggers->every && elapsed >= triggers->every)
            return copy_text("the interval has passed");
        reason = triggers->cpu ? check_cpu(triggers->cpu, target_pid(target), &before) : NULL;
        if (elapsed >= cool_down && (reason || (reason = check_levels(triggers, target))))
            return reason;
        free(reason);
        nap = triggers->every ? min_u64(nap, triggers->every - elapsed) : nap;
    }
    return NULL;
}
