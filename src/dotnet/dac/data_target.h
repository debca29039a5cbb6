/* In the helper: the ICLRDataTarget through which the DAC sees the target. It asks inquest, and keeps the answers. */
#pragma once

#include "base/compiler.h"

void *data_target_create(Address runtime_base);

/* The target has run. */
void data_target_forget(void);
