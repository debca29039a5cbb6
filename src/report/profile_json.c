#include "report/profile.h"

#include "base/system.h"
#include "report/json_parts.h"

static void set_seconds(json_t *object, const char *key, uint64_t nanoseconds)
{
    json_object_set_new(object, key, json_real((double)nanoseconds / NANOSECONDS));
}

static void add_counts(json_t *array, const Profile *profile, const StackCounts *counts)
{
    VECTOR_EACH (count, counts) {
        json_t *object = add_object(array, NULL);
        set_number(object, "samples", count->samples);
        add_frames(object, "frames", &profile->stacks.items[count->stack]);
        set_text(object, "end", stack_end_names[profile->stacks.items[count->stack].end]);
    }
}

static void fill_entry(json_t *object, const Profile *profile, const ProfileEntry *entry)
{
    set_text(object, "activity", activity_names[entry->activity]);
    set_text(object, "kind", entry->kind ? wait_kind_names[entry->kind] : NULL);
    set_text(object, "title", entry->title);
    set_text(object, "name", entry->object);
    if (entry->address)
        set_address(object, "address", entry->address);
    set_number(object, "samples", entry->samples);
    if (entry->activity != ACTIVITY_IDLE)
        json_object_set_new(object, "share", json_real((double)entry->samples / (double)profile_busy_samples(profile)));
    set_number(object, "threads", entry->threads);
    set_number(object, "probes", entry->probes);
    if (entry->longest)
        set_seconds(object, "longest_seconds", entry->longest);
    add_counts(add_array(object, "stacks"), profile, &entry->stacks);
    if (entry->activity == ACTIVITY_LOCK)
        add_counts(add_array(object, "holders"), profile, &entry->holders);
    set_text(object, "holder_unknown", entry->why_unheld);
}

static void add_times(json_t *root, const Profile *profile)
{
    Moment total = profile_totals(profile);
    if (profile->timed) {
        set_seconds(root, "start", profile->start);
        set_seconds(root, "seconds", total.time);
    }
    if (profile->interval)
        set_seconds(root, "interval_seconds", profile->interval);
    if (profile->scheduled) {
        set_seconds(root, "processor_seconds", total.on_processor);
        set_seconds(root, "run_queue_seconds", total.in_run_queue);
    }
    if (profile->limited)
        set_seconds(root, "throttled_seconds", total.throttled);
}

static void fill_stall(json_t *object, const Profile *profile)
{
    const Stall *stall = &profile->stall;
    uint64_t start = profile->probes.items[stall->first].time;
    set_seconds(object, "after_seconds", start);
    set_seconds(object, "seconds", profile->probes.items[stall->first + stall->count - 1].time - start);
    set_number(object, "threads", stall->threads);
    set_flag(object, "ended", stall->ended);
    if (stall->entry < profile->entries.count)
        set_number(object, "entry", stall->entry);
}

void json_write_profile(FILE *stream, const Profile *profile)
{
    json_t *root = json_object();
    AUTO_FREE char *verdict = profile_verdict(profile);
    set_text(root, "verdict", verdict);
    if (profile->pid)
        set_number(root, "pid", (uint64_t)profile->pid);
    set_text(root, "program", profile->program);
    set_number(root, "probes", profile->probes.count);
    add_times(root, profile);
    json_t *samples = add_object(root, "samples");
    for (size_t i = 0; i < ACTIVITY_COUNT; i++)
        set_number(samples, activity_names[i], profile->samples[i]);
    set_number(root, "idle_threads", profile->idle_threads);
    if (profile->stall.happened)
        fill_stall(add_object(root, "stall"), profile);
    json_t *entries = add_array(root, "entries");
    VECTOR_EACH (entry, &profile->entries)
        fill_entry(add_object(entries, NULL), profile, entry);
    add_notes(root, &profile->notes);
    write_document(stream, &(FindingList){0}, root);
}
