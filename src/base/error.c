#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

Error *error_create(int code, const char *format, ...)
{
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    Error *error = NEW(Error);
    error->code = code;
    error->message = code ? format_text("%s: %s", text, strerror(code)) : copy_text(text);
    return error;
}

void error_destroy(Error *error)
{
    if (error)
        free(error->message);
    free(error);
}
