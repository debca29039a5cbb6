/* Filters a profile that has been judged, and adds its samples up into entries. */
#pragma once

#include "layout/option_parser.h"
#include "model/profile.h"

typedef struct {
    OptionList threads; /* patterns for names or IDs; none: all */
    uint32_t first_probe;
    bool drops_idle;
    bool clean_names;
    bool only_own_code;
} ProfileFilter;

/* By its name or ID. Every thread matches an empty list. */
bool profile_thread_matches(const ProfileThread *thread, const OptionList *patterns);

/* Stacks that then read the same become one. */
void profile_filter(Profile *profile, const ProfileFilter *filter);

/* Entries, and stacks within them, with fewer samples than `least` are left out. */
void profile_rank(Profile *profile, uint64_t least);
