/* The processes of this machine that can be looked at. */
#pragma once

#include "base/error.h"
#include "model/process.h"

/* Those whose memory we may read, other than this one. */
ProcessList processes_list(void);

/* The one process whose name, or whose program's file name, this is. */
Error *processes_find(const char *name, int *pid);
