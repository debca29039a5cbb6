/* Makes a profile of saved samples: folders of --keep, stack logs, cores, and the text of debuggers. */
#pragma once

#include "base/error.h"
#include "model/profile.h"
#include "symbols/symbolizer.h"

/* "-" is standard input. The profile is judged, and must be deinitialized even after an error. */
Error *profile_read_saved(char *const *paths, size_t count, Symbolizer *symbolizer, Profile *profile);
