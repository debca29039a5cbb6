#pragma once

#include "cli/shell/shell.h"

extern const Option thread_pool_options[];

/* The command `threadpool`. */
Error *shell_show_thread_pool(Shell *shell, const Request *request);
