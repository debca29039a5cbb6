/* Finds the roots of this process, whose other threads are halted. */
#pragma once

#include "agent/signals/halt.h"
#include "census/census.h"

/* As census_judge. */
bool roots_judge(Census *census, const HaltedThread *others);
