/* The commands that show managed objects. */
#pragma once

#include "cli/shell/shell.h"

/* Whether `dumpobj` and `strings` are about the managed heap: it has been chosen, or is the default here. */
bool shell_means_managed(Shell *shell);

/* For `dumpobj`, with the subject still. It walks no heap. */
Error *shell_dump_managed(Shell *shell, Address address);

/* For `strings`: the managed strings of at least `least` characters, by what their copies waste. `most` may be 0. */
Error *shell_managed_strings(Shell *shell, Range range, uint64_t least, uint64_t most);
