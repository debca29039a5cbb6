/* The check for leaks when the process exits, and the list of holders when it runs out of memory. */
#pragma once

/* Only the first call does anything. Afterwards other threads never run again, and whatever locks they hold stay
 * held. */
void leaks_check(void);

/* Reports the stacks that hold the most memory now. For the thread that is about to end the process. */
void leaks_report_holders(void);
