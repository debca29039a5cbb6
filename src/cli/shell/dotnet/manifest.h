/* `manifest`, the one command that can also have an assembly's file as its target. */
#pragma once

#include "cli/shell/shell.h"

/* Fails if the target is such a file, and the command needs more. */
Error *shell_check_target(const Shell *shell, const ShellCommand *command);
