/* Holds off the signals that would end us while a process has breakpoints of ours, at which it would die. */
#pragma once

#include <stdbool.h>

void guard_raise(void);

/* Whether one has come. */
bool guard_is_hit(void);

/* If one has, it ends us now. */
void guard_lower(void);
