/* Shows the progress of long work on a terminal, and lets Ctrl-C cancel it. */
#pragma once

#include <stdbool.h>

void meter_install(void);

/* The same, for work that Ctrl-C may simply end. */
void meter_show_only(void);

/* Begins a piece of work, which is shown once it has taken a while; but not while a pager may have the terminal. */
void meter_allow(bool allowed);

void meter_clear(void);
