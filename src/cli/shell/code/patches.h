/* The command `patch`, for the table of those that change a process. */
#pragma once

#include "cli/shell/shell.h"

extern const Option patch_options[];
Error *run_patch(Shell *shell, const Request *request);
