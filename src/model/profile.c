#include "model/profile.h"

#include <stdlib.h>

const char *const activity_names[] = {"lock", "wait", "running", "idle"};

Moment profile_totals(const Profile *profile)
{
    Moment total = {0};
    for (size_t i = 1; i < profile->probes.count; i++) {
        const Moment *moment = &profile->probes.items[i];
        total = (Moment){moment->time, total.on_processor + moment->on_processor,
                         total.in_run_queue + moment->in_run_queue, total.throttled + moment->throttled};
    }
    return total;
}

void situation_deinit(Situation *situation)
{
    free(situation->call);
    free(situation->object);
}

void profile_entry_deinit(ProfileEntry *entry)
{
    free(entry->title);
    free(entry->object);
    free(entry->stacks.items);
    free(entry->holders.items);
}

void profile_deinit(Profile *profile)
{
    VECTOR_EACH (thread, &profile->threads)
        free(thread->name);
    VECTOR_EACH (stack, &profile->stacks)
        call_stack_deinit(stack);
    VECTOR_EACH (situation, &profile->situations)
        situation_deinit(situation);
    VECTOR_EACH (entry, &profile->entries)
        profile_entry_deinit(entry);
    free(profile->program);
    free(profile->probes.items);
    free(profile->threads.items);
    free(profile->stacks.items);
    free(profile->situations.items);
    free(profile->spells.items);
    free(profile->holdings.items);
    free(profile->entries.items);
    text_list_deinit(&profile->notes);
}
