/* The commands about .NET's domains, assemblies and modules. */
#pragma once

#include "cli/shell/shell.h"

/* For `eeheap -loader`. The subject must be still. */
Error *shell_write_loader_heaps(Shell *shell);
