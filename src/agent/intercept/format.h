/* Checks a printf format and the arguments that it reads or writes through: %s, %ls and %n. */
#pragma once

#include <stdarg.h>

#include "base/compiler.h"

/* `width` is the size of the format's characters. Returns whether a string argument lies in the `size` bytes at
 * `output`, or might. `arguments` is left as it was. */
bool format_check(const void *format, size_t width, va_list arguments, const void *output, size_t size);
