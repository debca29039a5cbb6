#include "profile/recorder.h"

#include <stdlib.h>

#include "base/hash.h"

void recorder_deinit(Recorder *recorder)
{
    index_deinit(&recorder->threads);
    index_deinit(&recorder->stacks);
    index_deinit(&recorder->situations);
    free(recorder->last_spells.items);
}

uint32_t recorder_thread(Recorder *recorder, int tid, const char *name)
{
    Profile *profile = recorder->profile;
    size_t place = index_intern(&recorder->threads, hash_text((uint64_t)tid, name), profile->threads.count);
    if (place == profile->threads.count) {
        *VECTOR_ADD(&profile->threads) = (ProfileThread){tid, copy_text(name)};
        *VECTOR_ADD(&recorder->last_spells) = 0;
    }
    return (uint32_t)place;
}

uint32_t recorder_situation(Recorder *recorder, const Situation *situation)
{
    Profile *profile = recorder->profile;
    uint64_t hash = hash_word(hash_word(hash_word(0, situation->stack), situation->kind), situation->address);
    hash = hash_text(hash_text(hash_word(hash, situation->activity * 2UL + situation->is_timed), situation->call),
                     situation->object);
    size_t place = index_intern(&recorder->situations, hash, profile->situations.count);
    if (place == profile->situations.count) {
        Situation copy = *situation;
        copy.call = copy_text(copy.call);
        copy.object = copy_text(copy.object);
        *VECTOR_ADD(&profile->situations) = copy;
    }
    return (uint32_t)place;
}

size_t recorder_stack(Recorder *recorder, CallStack stack)
{
    uint64_t hash = stack.end;
    VECTOR_EACH (frame, &stack.frames)
        hash = frame_hash(hash, frame);
    size_t place = index_intern(&recorder->stacks, hash, recorder->profile->stacks.count);
    if (place == recorder->profile->stacks.count)
        *VECTOR_ADD(&recorder->profile->stacks) = stack;
    else
        call_stack_deinit(&stack);
    return place;
}

void recorder_probe(Recorder *recorder, Moment moment)
{
    *VECTOR_ADD(&recorder->profile->probes) = moment;
}

static void add_spell(Recorder *recorder, Spell spell)
{
    size_t *latest = &recorder->last_spells.items[spell.thread];
    Spell *last = *latest ? &recorder->profile->spells.items[*latest - 1] : NULL;
    if (last && last->first + last->count == spell.first && last->situation == spell.situation &&
        last->moved == spell.moved) {
        last->count += spell.count;
        return;
    }
    *VECTOR_ADD(&recorder->profile->spells) = spell;
    *latest = recorder->profile->spells.count;
}

void recorder_sample(Recorder *recorder, uint32_t thread, uint32_t situation, bool moved)
{
    add_spell(recorder, (Spell){thread, situation, (uint32_t)recorder->profile->probes.count - 1, 1, moved});
}

void recorder_holding(Recorder *recorder, uint32_t thread, size_t stack, Address lock)
{
    *VECTOR_ADD(&recorder->profile->holdings) =
        (Holding){(uint32_t)recorder->profile->probes.count - 1, thread, stack, lock};
}

static uint32_t select_situation(Recorder *recorder, const Profile *from, const Selection *selection, size_t place)
{
    Situation situation = from->situations.items[place];
    situation.stack = selection->stack(selection->context, situation.stack);
    return recorder_situation(recorder, &situation);
}

static void take_facts(Profile *to, Profile *from)
{
    *to = (Profile){.pid = from->pid,
                    .program = from->program,
                    .timed = from->timed,
                    .scheduled = from->scheduled,
                    .limited = from->limited,
                    .start = from->start,
                    .interval = from->interval,
                    .stall = from->stall,
                    .notes = from->notes};
    from->program = NULL;
    from->notes = (TextList){0};
}

/* A lock's holder stays, even if that thread's own samples do not. */
void recorder_select(Recorder *recorder, Profile *from, const Selection *selection)
{
    Profile *to = recorder->profile;
    uint32_t first = selection->first_probe;
    take_facts(to, from);
    uint64_t skipped = first ? from->probes.items[first].time : 0;
    to->start += to->start ? skipped : 0;
    for (size_t i = first; i < from->probes.count; i++) {
        recorder_probe(recorder, from->probes.items[i]);
        to->probes.items[i - first].time -= skipped;
    }
    AUTO_FREE uint32_t *known = allocate(from->situations.count, sizeof *known); /* new places, plus one */
    VECTOR_EACH (spell, &from->spells) {
        const ProfileThread *thread = &from->threads.items[spell->thread];
        uint32_t start = (uint32_t)max_u64(spell->first, first), end = spell->first + spell->count;
        if (start >= end || (selection->keeps &&
                             !selection->keeps(selection->context, thread, &from->situations.items[spell->situation])))
            continue;
        if (!known[spell->situation])
            known[spell->situation] = select_situation(recorder, from, selection, spell->situation) + 1;
        add_spell(recorder, (Spell){recorder_thread(recorder, thread->tid, thread->name), known[spell->situation] - 1,
                                    start - first, end - start, spell->moved});
    }
    VECTOR_EACH (holding, &from->holdings) {
        const ProfileThread *thread = &from->threads.items[holding->thread];
        if (holding->probe >= first)
            *VECTOR_ADD(&to->holdings) =
                (Holding){holding->probe - first, recorder_thread(recorder, thread->tid, thread->name),
                          selection->stack(selection->context, holding->stack), holding->lock};
    }
    if (to->stall.happened) {
        to->stall.first -= first;
        to->stall.situation = known[to->stall.situation] ? known[to->stall.situation] - 1 : SIZE_MAX;
    }
}
