/* The command `threadpool`, whose row stands with those about threads. */
#pragma once

#include "cli/shell/shell.h"

extern const Option thread_pool_options[];

Error *shell_show_thread_pool(Shell *shell, const Request *request);
