/* What `doctor` has found out about a machine. Strings are owned, except for the name. */
#pragma once

#include "base/memory.h"

typedef struct {
    const char *name;
    char *result;
    char *cure; /* NULL if it works */
} Ability;

typedef VECTOR(Ability) AbilityList;

void abilities_deinit(AbilityList *abilities);
