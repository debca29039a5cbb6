#include "profile/rank.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/index.h"
#include "base/text.h"
#include "symbols/demangle.h"

enum { SITE_DEPTH = 3 };

typedef struct {
    size_t situation; /* the first */
    bool is_mixed;    /* its situations differ in their lock, file or socket */
    uint32_t covered; /* the probes before this one have been counted */
} Tally;

typedef struct {
    Profile *profile;
    size_t *entry_of; /* each situation */
    Tally *tallies;   /* each entry */
    Index entries;
    Index counts;  /* of an entry's stack: the place among its stacks or holders */
    Index members; /* an entry's threads */
    Index shared;  /* the addresses that several threads waited on */
    Index locks;   /* from address to entry */
} Counting;

/* "in FUNCTION" */
static char *site_of(const CallStack *stack)
{
    bool is_innermost = true;
    const Frame *frame = stack_telling_frame(stack, &is_innermost);
    AUTO_FREE char *name = frame && frame->function ? clean_function_name(frame->function) : NULL;
    return name                     ? format_text("%s %s", is_innermost ? "in" : "under", name)
           : frame && frame->module ? format_text("in %s", path_basename(frame->module))
                                    : copy_text("in an unknown place");
}

static uint64_t hash_site(uint64_t hash, const CallStack *stack)
{
    size_t depth = 0;
    VECTOR_EACH (frame, &stack->frames)
        if (depth < SITE_DEPTH && !frame_is_system(frame))
            hash = frame_hash(hash, frame), depth += !frame->inlined;
    return hash;
}

/* A database gives each waiter for a row a condition variable of its own, so those are told by their place. */
static uint64_t key_of(const Counting *counting, const Situation *situation)
{
    const CallStack *stack = &counting->profile->stacks.items[situation->stack];
    uint64_t key = hash_word(hash_word(0, situation->activity), situation->kind);
    if (situation->activity == ACTIVITY_LOCK && situation->address &&
        (wait_is_lock(situation->kind) || index_find(&counting->shared, situation->address) != NOT_INDEXED))
        return hash_word(key, situation->address);
    if (situation->kind == WAIT_PROCESSOR)
        return key;
    if (situation->kind == WAIT_FILE_LOCK && situation->object)
        return hash_text(key, situation->object);
    AUTO_FREE char *site = situation->kind == WAIT_NONE ? site_of(stack) : NULL;
    return site ? hash_text(key, site) : hash_site(hash_text(key, situation->call), stack);
}

static void find_shared_addresses(Counting *counting)
{
    CLEANUP(index_deinit) Index first_threads = {0};
    VECTOR_EACH (spell, &counting->profile->spells) {
        Address address = counting->profile->situations.items[spell->situation].address;
        if (address && index_intern(&first_threads, address, spell->thread) != spell->thread)
            index_intern(&counting->shared, address, 0);
    }
}

static void assign(Counting *counting, size_t place)
{
    Profile *profile = counting->profile;
    const Situation *situation = &profile->situations.items[place];
    size_t entry = index_intern(&counting->entries, key_of(counting, situation), profile->entries.count);
    if (entry == profile->entries.count) {
        *VECTOR_ADD(&profile->entries) = (ProfileEntry){.activity = situation->activity, .kind = situation->kind};
        counting->tallies[entry] = (Tally){.situation = place};
    }
    Tally *tally = &counting->tallies[entry];
    const Situation *first = &profile->situations.items[tally->situation];
    tally->is_mixed |=
        first->address != situation->address || hash_text(0, first->object) != hash_text(0, situation->object);
    counting->entry_of[place] = entry;
    if (situation->address && wait_is_lock(situation->kind))
        index_intern(&counting->locks, situation->address, entry);
}

static void count_stack(Counting *counting, StackCounts *counts, uint64_t key, size_t stack, uint64_t samples)
{
    size_t place = index_intern(&counting->counts, hash_word(hash_word(0, key), stack), counts->count);
    if (place == counts->count)
        *VECTOR_ADD(counts) = (StackCount){stack, 0};
    counts->items[place].samples += samples;
}

/* One that has not run since the probe before was already there then. */
static uint64_t stretch_of(const Profile *profile, const Spell *spell, const Spell *last)
{
    uint32_t first =
        spell->first - (last && last->situation == spell->situation && last->first + last->count == spell->first);
    return spell->moved || !profile->scheduled
               ? 0
               : profile->probes.items[spell->first + spell->count - 1].time - profile->probes.items[first].time;
}

static void count_spells(Counting *counting)
{
    Profile *profile = counting->profile;
    AUTO_FREE const Spell **lasts = allocate(profile->threads.count, sizeof(void *));
    AUTO_FREE bool *worked = allocate(profile->threads.count, sizeof *worked);
    VECTOR_EACH (spell, &profile->spells) {
        size_t place = counting->entry_of[spell->situation];
        ProfileEntry *entry = &profile->entries.items[place];
        Tally *tally = &counting->tallies[place];
        uint32_t end = spell->first + spell->count;
        entry->samples += spell->count;
        entry->probes += end - min_u64(end, max_u64(tally->covered, spell->first));
        tally->covered = (uint32_t)max_u64(tally->covered, end);
        size_t members = counting->members.count;
        index_intern(&counting->members, (uint64_t)place << 32 | (uint32_t)profile->threads.items[spell->thread].tid,
                     0);
        entry->threads += counting->members.count - members;
        entry->longest = max_u64(entry->longest, stretch_of(profile, spell, lasts[spell->thread]));
        count_stack(counting, &entry->stacks, 2 * place, profile->situations.items[spell->situation].stack,
                    spell->count);
        profile->samples[entry->activity] += spell->count;
        worked[spell->thread] |= entry->activity != ACTIVITY_IDLE;
        lasts[spell->thread] = spell;
    }
    for (size_t i = 0; i < profile->threads.count; i++)
        profile->idle_threads += lasts[i] && !worked[i];
    VECTOR_EACH (holding, &profile->holdings) {
        size_t place = index_find(&counting->locks, holding->lock);
        if (place != NOT_INDEXED)
            count_stack(counting, &profile->entries.items[place].holders, 2 * place + 1, holding->stack, 1);
    }
}

static const char *why_unheld(const Profile *profile, WaitKind kind)
{
    static const char *const reasons[WAIT_KIND_COUNT] = {
        [WAIT_MUTEX] = "no thread was caught holding it: it is held only briefly, or by a thread that is gone",
        [WAIT_RWLOCK] = "no writer was caught holding it, and it keeps no record of its readers",
        [WAIT_LIBC_LOCK] = "libc's own locks keep no record of it",
        [WAIT_MONITOR] = "no thread was caught holding it",
        [WAIT_MANAGED_LOCK] = "no thread was caught holding it",
        [WAIT_FILE_LOCK] = "it may be another process; see /proc/locks",
        [WAIT_CONDITION] = "a condition variable keeps no record of who is to signal it",
        [WAIT_SEMAPHORE] = "a semaphore keeps no record of it",
        [WAIT_FUTEX] = "only the program knows what its futex means"};
    return (kind == WAIT_MUTEX || kind == WAIT_RWLOCK) && !profile->scheduled ? "the samples do not tell"
                                                                              : reasons[kind];
}

static char *title_of(const Profile *profile, const ProfileEntry *entry, const Situation *situation)
{
    AUTO_FREE char *site = site_of(&profile->stacks.items[entry->stacks.items[0].stack]);
    bool is_futex = wait_is_lock(entry->kind) || wait_is_signal(entry->kind) || entry->kind == WAIT_JOIN ||
                    (situation->call && text_equal(situation->call, "futex"));
    const char *what = is_futex || !situation->call ? wait_kind_phrase(entry->kind) : situation->call;
    if (entry->kind == WAIT_NONE)
        return format_text("running %s", site);
    if (entry->kind == WAIT_PROCESSOR)
        return copy_text("waiting for a processor, after being woken");
    if (entry->object && (entry->kind == WAIT_MONITOR || entry->kind == WAIT_MANAGED_LOCK))
        return format_text("%s on a %s %s", what, entry->object, site);
    if (entry->object)
        return entry->address && entry->activity == ACTIVITY_LOCK
                   ? format_text("%s %s", what, entry->object)
                   : format_text("%s %s%s %s", what, entry->address ? "" : "on ", entry->object, site);
    return entry->address && entry->activity == ACTIVITY_LOCK
               ? format_text("%s at 0x%lx %s", what, entry->address, site)
               : format_text("%s %s", what, site);
}

static int compare_counts(const void *left, const void *right)
{
    const StackCount *a = left, *b = right;
    return a->samples != b->samples ? (a->samples < b->samples) - (a->samples > b->samples)
                                    : (a->stack > b->stack) - (a->stack < b->stack);
}

/* The largest stays in any case. */
static void order_counts(StackCounts *counts, uint64_t least)
{
    if (counts->count > 0)
        qsort(counts->items, counts->count, sizeof(StackCount), compare_counts);
    while (counts->count > 1 && counts->items[counts->count - 1].samples < least)
        counts->count--;
}

static void describe(const Profile *profile, ProfileEntry *entry, const Tally *tally, uint64_t least)
{
    const Situation *situation = &profile->situations.items[tally->situation];
    order_counts(&entry->stacks, least);
    order_counts(&entry->holders, least);
    entry->address = tally->is_mixed ? 0 : situation->address;
    entry->object = tally->is_mixed ? NULL : copy_text(situation->object);
    entry->title = entry->samples ? title_of(profile, entry, situation) : copy_text("");
    entry->why_unheld =
        entry->activity == ACTIVITY_LOCK && !entry->holders.count ? why_unheld(profile, entry->kind) : NULL;
}

static int compare_entries(const void *left, const void *right)
{
    const ProfileEntry *a = left, *b = right;
    return a->activity != b->activity ? (int)a->activity - (int)b->activity
           : a->samples != b->samples ? (a->samples < b->samples) - (a->samples > b->samples)
                                      : strcmp(a->title, b->title);
}

static void order_entries(Profile *profile, const char *stall_title, uint64_t least)
{
    size_t count = 0;
    VECTOR_EACH (entry, &profile->entries) {
        if (entry->samples < max_u64(least, 1) && entry->title != stall_title)
            profile_entry_deinit(entry);
        else
            profile->entries.items[count++] = *entry;
    }
    if ((profile->entries.count = count) > 0)
        qsort(profile->entries.items, count, sizeof(ProfileEntry), compare_entries);
    profile->stall.entry = SIZE_MAX;
    for (size_t i = 0; i < count; i++)
        profile->stall.entry = profile->entries.items[i].title == stall_title ? i : profile->stall.entry;
}

/* Probes come late on a busy machine, and then a sample stands for more time than was asked for. */
static void measure_interval(Profile *profile)
{
    if (profile->timed && profile->probes.count > 1)
        profile->interval = profile_totals(profile).time / (profile->probes.count - 1);
}

void profile_rank(Profile *profile, uint64_t least)
{
    measure_interval(profile);
    AUTO_FREE size_t *entry_of = allocate(profile->situations.count, sizeof *entry_of);
    Counting counting = {.profile = profile, .entry_of = entry_of};
    find_shared_addresses(&counting);
    counting.tallies = allocate(profile->situations.count, sizeof(Tally));
    for (size_t i = 0; i < profile->situations.count; i++)
        assign(&counting, i);
    count_spells(&counting);
    for (size_t i = 0; i < profile->entries.count; i++)
        describe(profile, &profile->entries.items[i], &counting.tallies[i], least);
    bool stalled = profile->stall.happened && profile->stall.situation < profile->situations.count;
    order_entries(profile, stalled ? profile->entries.items[entry_of[profile->stall.situation]].title : NULL, least);
    free(counting.tallies);
    index_deinit(&counting.entries);
    index_deinit(&counting.counts);
    index_deinit(&counting.members);
    index_deinit(&counting.shared);
    index_deinit(&counting.locks);
}
