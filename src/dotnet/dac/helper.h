/* The process in which the DAC runs. It knows none of the DAC's methods, and makes whatever call it is sent. */
#pragma once

/* `words` are the user and group to become. */
_Noreturn void dac_helper_main(char **words);
