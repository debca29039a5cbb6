#include "report/strings.h"

#include <string.h>

#include "base/escape.h"
#include "base/hash.h"

size_t string_table_add(StringTable *table, const char *text)
{
    text = text ? text : "";
    size_t length = strlen(text), capacity = 4 * length + 1;
    size_t place = index_intern(&table->places, hash_bytes(length, text, length), table->texts.count);
    if (place == table->texts.count) {
        AUTO_FREE char *safe = allocate(capacity, 1);
        Writer writer = writer_over(safe, capacity);
        escape_terminal(&writer, text);
        *VECTOR_ADD(&table->texts) = copy_text(safe);
    }
    return place;
}

void string_table_deinit(StringTable *table)
{
    text_list_deinit(&table->texts);
    index_deinit(&table->places);
}
