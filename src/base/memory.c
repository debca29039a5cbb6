#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"

static void (*end_process)(void);

void memory_on_exhaustion(void (*end)(void))
{
    end_process = end;
}

static void *checked(void *memory)
{
    if (!memory && end_process)
        end_process();
    if (!memory)
        abort();
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return checked(calloc(max_u64(count, 1), size));
}

void *allocate_pages(size_t size)
{
    void *pages = NULL;
    return checked(posix_memalign(&pages, PAGE_BYTES, max_u64(size, 1)) == 0 ? pages : NULL);
}

void *reallocate_array(void *items, size_t count, size_t size)
{
    return checked(reallocarray(items, max_u64(count, 1), size));
}

char *copy_text(const char *text)
{
    return text ? checked(strdup(text)) : NULL;
}

char *copy_text_prefix(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *format_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}

void free_indirect(void *variable)
{
    free(*(void **)variable);
}

void *vector_grow(void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (count == *capacity) {
        *capacity = max_u64(8, 2 * count);
        items = reallocate_array(items, *capacity, item_size);
    }
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}
