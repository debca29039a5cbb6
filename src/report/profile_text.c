#include "report/profile.h"

#include <stdlib.h>
#include <time.h>

#include "base/system.h"
#include "report/text_parts.h"

enum {
    NOTABLE_PERCENT = 10,
    MINOR_PERCENT = 2,
    SHOWN_STACKS = 2,
    SHOWN_FRAMES = 16,
    SHOWN_RUNNING_FRAMES = 8,
    NAMED_IDLE = 3
};

typedef struct {
    char text[32];
} Short;

static Short duration(uint64_t nanoseconds)
{
    Short result;
    Writer writer = WRITER_OVER(result.text);
    writer_duration(&writer, nanoseconds);
    return result;
}

static Short counted(uint64_t count, const char *noun)
{
    Short result;
    Writer writer = WRITER_OVER(result.text);
    writer_count(&writer, count, noun, "s");
    return result;
}

/* Only all is 100%, and only nothing 0%. */
static Short share(uint64_t part, uint64_t whole)
{
    Short result;
    double percent = whole ? 100 * (double)part / (double)whole : 0;
    snprintf(result.text, sizeof result.text, part && percent < 1 ? "<1%%" : "%.0f%%",
             part < whole && percent > 99 ? 99 : percent);
    return result;
}

static const ProfileEntry *first_of(const Profile *profile, Activity activity)
{
    VECTOR_EACH (entry, &profile->entries)
        if (entry->activity == activity)
            return entry;
    return NULL;
}

static uint64_t span_of(const Profile *profile, size_t first, size_t count)
{
    return count ? profile->probes.items[first + count - 1].time - profile->probes.items[first].time : 0;
}

static char *stall_verdict(const Profile *profile)
{
    const Stall *stall = &profile->stall;
    time_t seconds = (time_t)((profile->start + profile->probes.items[stall->first].time) / NANOSECONDS);
    char clock[32] = "";
    struct tm parts;
    strftime(clock, sizeof clock, "%T", localtime_r(&seconds, &parts));
    return format_text("stall at %s: %s stuck for %s%s%s%s", clock, counted(stall->threads, "thread").text,
                       duration(span_of(profile, stall->first, stall->count)).text, stall->ended ? "" : " and counting",
                       stall->entry < profile->entries.count ? ", on " : "",
                       stall->entry < profile->entries.count ? profile->entries.items[stall->entry].title : "");
}

char *profile_verdict(const Profile *profile)
{
    uint64_t busy = profile_busy_samples(profile);
    const ProfileEntry *lock = first_of(profile, ACTIVITY_LOCK);
    if (profile->stall.happened)
        return stall_verdict(profile);
    if (lock && 100 * profile->samples[ACTIVITY_LOCK] >= NOTABLE_PERCENT * busy)
        return format_text("%s of the working threads' time was lost waiting for %s", share(lock->samples, busy).text,
                           lock->title);
    Activity most =
        profile->samples[ACTIVITY_WAIT] > profile->samples[ACTIVITY_RUNNING] ? ACTIVITY_WAIT : ACTIVITY_RUNNING;
    const ProfileEntry *entry = first_of(profile, most);
    if (entry)
        return format_text("%s lock contention; %s of the working threads' time went %s%s",
                           profile->samples[ACTIVITY_LOCK] ? "little" : "no", share(entry->samples, busy).text,
                           most == ACTIVITY_WAIT ? "to " : "to code ", entry->title);
    return copy_text(busy                              ? "nothing reaches --min-threshold"
                     : profile->samples[ACTIVITY_IDLE] ? "no thread was seen doing anything but wait for work"
                                                       : "there are no samples");
}

static void write_scheduling(TextOutput out, const Profile *profile)
{
    Moment total = profile_totals(profile);
    fprintf(out.stream, "on a processor: %s; run-queue delay: %s (%s of the time that threads were ready to run)\n",
            duration(total.on_processor).text, duration(total.in_run_queue).text,
            share(total.in_run_queue, total.in_run_queue + total.on_processor).text);
    if (profile->limited)
        fprintf(out.stream, "throttled by its cgroup's processor limit: %s\n",
                total.throttled ? duration(total.throttled).text : "never");
}

static void write_overview(TextOutput out, const Profile *profile)
{
    AUTO_FREE char *verdict = profile_verdict(profile), *headline = format_text("inquest: %s", verdict);
    uint64_t busy = profile_busy_samples(profile);
    put(out, BOLD, headline);
    put_process(out, profile->program, profile->pid);
    fprintf(out.stream, "\n%s%s%s; %s at work", counted(profile->probes.count, "probe").text,
            profile->timed ? " over " : "",
            profile->timed ? duration(span_of(profile, 0, profile->probes.count)).text : "",
            counted(busy, "sample").text);
    if (busy)
        fprintf(out.stream, ": %s on locks, %s in other waits, %s running",
                share(profile->samples[ACTIVITY_LOCK], busy).text, share(profile->samples[ACTIVITY_WAIT], busy).text,
                share(profile->samples[ACTIVITY_RUNNING], busy).text);
    fputc('\n', out.stream);
    if (profile->scheduled && profile->probes.count > 1)
        write_scheduling(out, profile);
}

/* A thread's outermost frames are the same in all, and the innermost ones of libc in all that wait. A stack with
 * no frame of the program's, as in .NET's thread pool, is told by its system frames. */
static void write_stack(TextOutput out, const CallStack *whole, size_t most)
{
    CallStack stack = *whole;
    size_t system = 0;
    while (system < stack.frames.count && frame_is_system(&stack.frames.items[system]))
        system++;
    if (system == stack.frames.count)
        system = 0;
    else
        while (frame_is_system(&stack.frames.items[stack.frames.count - 1]))
            stack.frames.count--;

    size_t hidden = stack.frames.count - min_u64(stack.frames.count, most == SIZE_MAX ? most : most + system);
    stack.frames.count -= hidden;
    stack.end = hidden ? STACK_WHOLE : stack.end;
    Columns columns = {0};
    columns_fit(&columns, &stack);
    put_frames(out, &stack, columns);
    AUTO_FREE char *rest = format_text("  ... %zu more", hidden);
    if (hidden)
        put_line(out, DIM, rest, "");
}

static void write_stacks(TextOutput out, const Profile *profile, const StackCounts *counts, const char *label,
                         uint64_t total, const char *unit, size_t stacks, size_t frames)
{
    for (size_t i = 0; i < counts->count && i < stacks; i++) {
        const StackCount *count = &counts->items[i];
        AUTO_FREE char *line = count->samples == total
                                   ? format_text("%s, in %s:", label, counted(total, unit).text)
                                   : format_text("%s, in %lu of %s:", label, count->samples, counted(total, unit).text);
        put_line(out, PLAIN, line, "");
        write_stack(out, &profile->stacks.items[count->stack], frames);
    }
    AUTO_FREE char *rest =
        format_text("and with %s", counted(counts->count - min_u64(stacks, counts->count), "other stack").text);
    if (counts->count > stacks)
        put_line(out, DIM, rest, "");
}

static void write_entry(TextOutput out, const Profile *profile, const ProfileEntry *entry, size_t number, bool is_brief)
{
    bool is_idle = entry->activity == ACTIVITY_IDLE, runs = entry->activity == ACTIVITY_RUNNING;
    AUTO_FREE char *head = format_text("%zu. %s%s%s", number,
                                       is_idle ? "" : share(entry->samples, profile_busy_samples(profile)).text,
                                       is_idle ? "" : "  ", entry->title),
                   *longest = entry->longest ? format_text("; up to %s at a stretch", duration(entry->longest).text)
                                             : copy_text(""),
                   *detail = format_text("   (%s, %.1f at a time%s)", counted(entry->threads, "thread").text,
                                         (double)entry->samples / (double)profile->probes.count, longest);
    fputc('\n', out.stream);
    put(out, entry->activity == ACTIVITY_LOCK ? RED : BOLD, head);
    put_line(out, DIM, detail, "");
    if (is_brief && !is_idle && number > 1 && 100 * entry->samples < MINOR_PERCENT * profile_busy_samples(profile))
        return;
    size_t stacks = !is_brief                          ? SIZE_MAX
                    : entry->activity == ACTIVITY_LOCK ? SHOWN_STACKS
                                                       : 1,
           frames = !is_brief ? SIZE_MAX
                    : runs    ? SHOWN_RUNNING_FRAMES
                              : SHOWN_FRAMES;
    write_stacks(out, profile, &entry->stacks, runs ? "running here" : "waiting here", entry->samples, "sample", stacks,
                 frames);
    write_stacks(out, profile, &entry->holders, "held by a thread here", entry->probes, "probe", stacks, frames);
    if (entry->why_unheld)
        put_line(out, PLAIN, "its holder is unknown: ", entry->why_unheld);
}

static void write_section(TextOutput out, const Profile *profile, Activity activity, size_t limit, size_t *number)
{
    static const char *const headings[] = {"contended locks", "other waits", "running code", "waiting for work"};
    size_t count = 0;
    uint64_t omitted = 0;
    VECTOR_EACH (entry, &profile->entries) {
        if (entry->activity != activity)
            continue;
        if (count++ == 0) {
            fputc('\n', out.stream);
            put(out, BOLD, "== ");
            put_line(out, BOLD, headings[activity], "");
        }
        if (!limit || count <= limit ||
            (profile->stall.happened && entry == profile->entries.items + profile->stall.entry))
            write_entry(out, profile, entry, ++*number, limit != 0);
        else
            omitted += entry->samples;
    }
    if (omitted)
        fprintf(out.stream, "\nand more, with %s; --top 0 shows all\n", counted(omitted, "sample").text);
}

static void write_set_aside(TextOutput out, const Profile *profile)
{
    fprintf(out.stream, "\nset aside: %s that only waited for work, and %s of such waiting in all; --idle shows them\n",
            counted(profile->idle_threads, "thread").text, counted(profile->samples[ACTIVITY_IDLE], "sample").text);
    const ProfileEntry *first = first_of(profile, ACTIVITY_IDLE),
                       *end = profile->entries.items + profile->entries.count;
    for (const ProfileEntry *entry = first; first && entry < end && entry < first + NAMED_IDLE; entry++) {
        AUTO_FREE char *line = format_text("  %s: %s", counted(entry->threads, "thread").text, entry->title);
        put_line(out, DIM, line, "");
    }
}

static const char *advice_for(const Profile *profile)
{
    const ProfileEntry *lock = first_of(profile, ACTIVITY_LOCK);
    if (lock && lock->longest && lock->longest == profile_totals(profile).time)
        return "a waiter never got it in all that time; 'inquest analyze' tells whether this is a deadlock";
    if (lock && 100 * profile->samples[ACTIVITY_LOCK] >= NOTABLE_PERCENT * profile_busy_samples(profile))
        return lock->holders.count ? "shorten what the holder does with the lock held, or split the lock"
                                   : "look for the holder among the other threads, with --idle too: it may have the "
                                     "waiters' callers, or have gone back to waiting for work without letting go";
    const ProfileEntry *wait = first_of(profile, ACTIVITY_WAIT);
    if (wait && wait->kind == WAIT_PROCESSOR && 2 * wait->samples > profile_busy_samples(profile))
        return "it lacks processors: give it more, or look at what else runs on them";
    return profile->timed && !profile->stall.happened
               ? "for a rare stall, leave it on with --on stall=DURATION; --format html has a timeline"
               : "--format html -o FILE gives a flame graph";
}

void text_write_profile(TextOutput out, const Profile *profile, bool shows_idle, size_t limit)
{
    size_t number = 0;
    shows_idle |= profile_busy_samples(profile) == 0;
    write_overview(out, profile);
    for (Activity activity = 0; activity < (shows_idle ? ACTIVITY_COUNT : ACTIVITY_IDLE); activity++)
        write_section(out, profile, activity, activity == ACTIVITY_IDLE && limit ? SIZE_MAX : limit, &number);
    if (!shows_idle && profile->samples[ACTIVITY_IDLE])
        write_set_aside(out, profile);
    fputc('\n', out.stream);
    VECTOR_EACH (note, &profile->notes)
        put_line(out, BOLD, "note: ", *note);
    put_line(out, BOLD, "next: ", advice_for(profile));
}
