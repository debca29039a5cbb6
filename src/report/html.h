/* Reports as self-contained web pages. */
#pragma once

#include <stdio.h>

#include "model/profile.h"

/* The profile has been ranked. Idle threads are always in the page; `show_idle` is how it opens. */
void html_write_profile(FILE *stream, const Profile *profile, bool show_idle);
