/* A profile in pprof's format: a gzipped profile.proto, which needs no binaries to be read. */
#pragma once

#include <stdio.h>

#include "model/profile.h"

/* Every sample is written, idle ones too; the profile has been judged. Errors are left in the stream. */
void pprof_write_profile(FILE *stream, const Profile *profile);
