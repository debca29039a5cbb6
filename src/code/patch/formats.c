#include "code/patch/formats.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

/* What each conversion takes, without its flags and width: "%-8ld %.*s" gives "ld,*s,". */
static char *conversions_of(const char *text)
{
    char *taken = allocate(strlen(text) + 2, 2), *end = taken;
    for (const char *at = text; (at = strchr(at, '%'));) {
        size_t length = strspn(++at, "0123456789$-+ #'.*hlLqjzt");
        bool is_numbered = memchr(at, '$', length);
        for (; length-- > 0; at++)
            if (is_numbered || strchr("*hlLqjzt", *at))
                *end++ = *at;
        if (*at != '%') {
            *end++ = (char)(!*at ? '?' : strchr("diouxX", *at) ? 'd' : strchr("eEfFgG", *at) ? 'f' : *at);
            *end++ = ',';
        }
        at += *at != '\0';
    }
    return taken;
}

bool format_fits_c(const char *old_text, const char *new_text)
{
    AUTO_FREE char *old_ones = conversions_of(old_text), *new_ones = conversions_of(new_text);
    return text_after(old_ones, new_ones) != NULL;
}

/* One more than the highest number of an item; UINT64_MAX if it is no format. */
static uint64_t items_of(const char *text)
{
    uint64_t count = 0, number;
    for (const char *at = text; (at = strpbrk(at, "{}")); at++) {
        if (at[1] == *at)
            at++;
        else if (*at == '{' && text_number(at + 1, 10, &number) && (at = strchr(at, '}')))
            count = max_u64(count, min_u64(number, INT32_MAX) + 1);
        else
            return UINT64_MAX;
    }
    return count;
}

bool format_fits_dotnet(const char *old_text, const char *new_text)
{
    return items_of(old_text) == 0 || items_of(new_text) <= items_of(old_text);
}
