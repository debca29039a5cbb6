/* The check for leaks when the process exits. */
#pragma once

/* Only the first call does anything. Afterwards other threads may never run again. */
void leaks_check(void);
