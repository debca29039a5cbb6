/* Tells waiting for work from waiting for a lock, and from other waits. docs/profile.md gives the rule. */
#pragma once

#include "model/profile.h"

/* Gives each situation its activity. The stacks must have their names. */
void profile_judge(Profile *profile);
