/* What `profile` prints. The profile must have been ranked. */
#pragma once

#include "model/profile.h"
#include "report/text.h"

/* One sentence. The caller frees it. */
char *profile_verdict(const Profile *profile);

/* At most `limit` entries of each activity, unless that is 0. */
void text_write_profile(TextOutput out, const Profile *profile, bool shows_idle, size_t limit);

void json_write_profile(FILE *stream, const Profile *profile);
