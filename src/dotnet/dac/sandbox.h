/* Confines the helper, before it loads a library that may come from the target. */
#pragma once

#include <stdbool.h>

#define SANDBOX_LIBRARY "/inquest-dac"

/* From now on it can compute, and use the descriptors that it has. It can open only SANDBOX_LIBRARY, which stands for
 * HELPER_LIBRARY, and can reach no other process. */
bool sandbox_enter(void);
