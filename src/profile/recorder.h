/* Adds probes to a profile, from any source. What repeats is stored once. */
#pragma once

#include "base/index.h"
#include "model/profile.h"

/* Set the profile, which is empty, and the rest to zero. */
typedef struct {
    Profile *profile;
    Index threads;
    Index stacks;
    Index situations;
    VECTOR(size_t) last_spells; /* of each thread, plus one */
} Recorder;

void recorder_deinit(Recorder *recorder);

/* These three return a place in the profile. `name` may be NULL. */
uint32_t recorder_thread(Recorder *recorder, int tid, const char *name);
uint32_t recorder_situation(Recorder *recorder, const Situation *situation);

/* Takes it over. */
size_t recorder_stack(Recorder *recorder, CallStack stack);

/* The next two belong to the probe that was added last. */
void recorder_probe(Recorder *recorder, Moment moment);
void recorder_sample(Recorder *recorder, uint32_t thread, uint32_t situation, bool moved);
void recorder_holding(Recorder *recorder, uint32_t thread, size_t stack, Address lock);

typedef struct {
    uint32_t first_probe;
    size_t (*stack)(void *context, size_t place);                                          /* gives its new place */
    bool (*keeps)(void *context, const ProfileThread *thread, const Situation *situation); /* may be NULL */
    void *context;
} Selection;

/* Makes the recorder's profile a part of another, and takes over that one's facts and notes. */
void recorder_select(Recorder *recorder, Profile *from, const Selection *selection);
