#include "profile/stall.h"

#include "base/system.h"
#include "profile/rank.h"

enum { SECONDS_BEFORE = 3, SECONDS_AFTER = 1, MOST_SECONDS_FOLLOWED = 5 };

static uint64_t time_of(const Profile *profile, size_t probe)
{
    return profile->probes.items[probe].time;
}

/* It was there in the probe before too, as it has not run since. */
static uint32_t start_of(const Spell *spell)
{
    return spell->first - (spell->first > 0);
}

static uint64_t stuck_until(const Profile *profile, const Spell *spell, size_t probe)
{
    return spell->moved || probe < spell->first ? 0 : time_of(profile, probe) - time_of(profile, start_of(spell));
}

static Activity activity_of(const Profile *profile, const Spell *spell)
{
    return profile->situations.items[spell->situation].activity;
}

bool stall_suspected(StallWatch *watch, const Recorder *recorder)
{
    const Profile *profile = recorder->profile;
    size_t now = profile->probes.count - 1;
    watch->spells.count = 0;
    VECTOR_EACH (latest, &recorder->last_spells) {
        const Spell *spell = *latest ? &profile->spells.items[*latest - 1] : NULL;
        if (spell && now > 0 && spell->first + spell->count > now && stuck_until(profile, spell, now) >= watch->limit &&
            stuck_until(profile, spell, now - 1) < watch->limit)
            *VECTOR_ADD(&watch->spells) = *latest - 1;
    }
    return watch->spells.count > 0;
}

/* A thread that has been blocked from the start was not seen working, unless it wants a lock. */
static bool is_stuck(const StallWatch *watch, const Profile *profile, const Spell *spell)
{
    if (!profile_thread_matches(&profile->threads.items[spell->thread], watch->threads))
        return false;
    return activity_of(profile, spell) == ACTIVITY_LOCK ||
           (activity_of(profile, spell) == ACTIVITY_WAIT && spell->first > 0);
}

void stall_confirm(StallWatch *watch, Profile *profile)
{
    size_t count = 0;
    VECTOR_EACH (place, &watch->spells)
        if (is_stuck(watch, profile, &profile->spells.items[*place]))
            watch->spells.items[count++] = *place;
    if ((watch->spells.count = count) == 0)
        return;
    const Spell *spell = &profile->spells.items[watch->spells.items[0]];
    watch->noticed = time_of(profile, profile->probes.count - 1);
    profile->stall = (Stall){.happened = true,
                             .first = start_of(spell),
                             .count = (uint32_t)profile->probes.count - start_of(spell),
                             .situation = spell->situation};
}

bool stall_follow(const StallWatch *watch, Profile *profile)
{
    Stall *stall = &profile->stall;
    VECTOR_EACH (place, &watch->spells) {
        const Spell *spell = &profile->spells.items[*place];
        stall->count = (uint32_t)max_u64(stall->count, spell->first + spell->count - stall->first);
    }
    uint64_t now = time_of(profile, profile->probes.count - 1);
    stall->ended = stall->first + stall->count < profile->probes.count;
    return stall->ended ? now - time_of(profile, stall->first + stall->count) < (uint64_t)SECONDS_AFTER * NANOSECONDS
                        : now - watch->noticed < (uint64_t)MOST_SECONDS_FOLLOWED * NANOSECONDS;
}

static bool is_part(const StallWatch *watch, const Profile *profile, const Spell *spell)
{
    return spell->first < profile->stall.first + profile->stall.count && is_stuck(watch, profile, spell) &&
           stuck_until(profile, spell, spell->first + spell->count - 1) >= watch->limit;
}

/* If a lock is among them, that is what the stall is about: the other wait is probably its holder's. */
void stall_conclude(const StallWatch *watch, Profile *profile)
{
    Stall *stall = &profile->stall;
    AUTO_FREE size_t *counts = allocate(profile->situations.count, sizeof *counts);
    size_t best = 0;
    VECTOR_EACH (spell, &profile->spells) {
        if (!is_part(watch, profile, spell))
            continue;
        size_t score = ++counts[spell->situation] + (activity_of(profile, spell) == ACTIVITY_LOCK ? INT32_MAX : 0);
        stall->situation = score > best ? spell->situation : stall->situation;
        best = max_u64(best, score);
    }
    CLEANUP(index_deinit) Index threads = {0};
    VECTOR_EACH (spell, &profile->spells)
        if (is_part(watch, profile, spell) &&
            activity_of(profile, spell) == profile->situations.items[stall->situation].activity)
            index_intern(&threads, (uint64_t)profile->threads.items[spell->thread].tid, 0);
    stall->threads = max_u64(threads.count, 1);
}

uint32_t stall_window_start(const StallWatch *watch, const Profile *profile)
{
    if (profile->probes.count == 0)
        return 0;
    uint32_t probe = profile->stall.happened ? profile->stall.first : (uint32_t)profile->probes.count - 1;
    uint64_t span = (uint64_t)SECONDS_BEFORE * NANOSECONDS + (profile->stall.happened ? 0 : watch->limit),
             end = time_of(profile, probe);
    while (probe > 0 && end - time_of(profile, probe) < span)
        probe--;
    return probe;
}
