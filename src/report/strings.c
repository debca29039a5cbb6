#include "report/strings.h"

#include <string.h>

#include "base/hash.h"
#include "report/text_parts.h"

size_t string_table_add(StringTable *table, const char *text)
{
    text = text ? text : "";
    size_t length = strlen(text);
    size_t place = index_intern(&table->places, hash_bytes(length, text, length), table->texts.count);
    if (place == table->texts.count)
        *VECTOR_ADD(&table->texts) = copy_escaped(text);
    return place;
}

void string_table_deinit(StringTable *table)
{
    text_list_deinit(&table->texts);
    index_deinit(&table->places);
}
