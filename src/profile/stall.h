/* Notices that threads which were working are stuck, in a profile that is being recorded. */
#pragma once

#include "layout/option_parser.h"
#include "profile/recorder.h"

/* Set the first two, and the rest to zero. */
typedef struct {
    uint64_t limit;            /* in nanoseconds */
    const OptionList *threads; /* patterns for those that are watched */
    VECTOR(size_t) spells;     /* that have lasted so long */
    uint64_t noticed;          /* the time of that probe */
} StallWatch;

/* Whether some thread has been blocked for the limit since the last probe. It may only be waiting for work. */
bool stall_suspected(StallWatch *watch, const Recorder *recorder);

/* After that, once the profile has been judged: if it is a stall, the profile gets it. */
void stall_confirm(StallWatch *watch, Profile *profile);

/* For each later probe. Returns false once enough has been seen. */
bool stall_follow(const StallWatch *watch, Profile *profile);

/* Finds what most threads were stuck in. The profile must have been judged. */
void stall_conclude(const StallWatch *watch, Profile *profile);

/* The first probe that is still wanted. */
uint32_t stall_window_start(const StallWatch *watch, const Profile *profile);
