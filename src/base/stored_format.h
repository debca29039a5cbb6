/* What all readers of inquest's own files say of a format number that they do not know. */
#pragma once

#include "base/error.h"

MUST_USE static inline Error *stored_format_refuse(const char *name, uint64_t format, uint64_t known)
{
    return format > known ? error_create(0, "%s is in format %lu, and this inquest reads format %lu; use a newer one",
                                         name, format, known)
                          : error_create(0, "%s is damaged: its format number is missing or wrong", name);
}
