/* Fills agent.options and agent.preload. Bad settings get a message, and end a process whose heap was to be checked. */
#pragma once

#include "base/compiler.h"

/* From the environment. */
void settings_read(void);

/* Applies --config, GuardRails' letters, and what --production implies. */
void settings_complete_for_heap(void);

/* Sets the options of this line that the environment has not set. A bad line gets a message, and changes nothing. */
bool settings_add(const char *line);

/* Acts on --allow-attach. A forked child does not inherit that. */
void settings_allow_attach(void);
