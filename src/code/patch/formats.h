/* Keeps a new text from asking for arguments that the old one did not, should it serve as a format. */
#pragma once

#include "base/compiler.h"

/* For printf: its conversions must be the first of the old ones. */
bool format_fits_c(const char *old_text, const char *new_text);

/* For String.Format: it must name no item beyond the old ones, and no brace may stand alone. */
bool format_fits_dotnet(const char *old_text, const char *new_text);
