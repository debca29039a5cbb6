#include "layout/build_id.h"

#include <elf.h>
#include <string.h>

#include "base/cursor.h"
#include "base/text.h"

void build_id_from_notes(const void *bytes, size_t total, uint64_t alignment, RecordModule *module)
{
    Cursor notes = cursor_over(bytes, total);
    alignment = alignment == 8 ? 8 : 4;
    while (cursor_left(&notes) > 0) {
        uint64_t name_size = cursor_unsigned(&notes, 4), size = cursor_unsigned(&notes, 4);
        uint64_t type = cursor_unsigned(&notes, 4);
        Cursor name = cursor_take(&notes, align_up(12 + name_size, alignment) - 12);
        Cursor value = cursor_take(&notes, size);
        if (!value.failed && type == NT_GNU_BUILD_ID && size <= MAX_BUILD_ID &&
            text_equal(cursor_string(&name), "GNU")) {
            memcpy(module->build_id, value.at, size);
            module->build_id_size = size;
        }
        cursor_take(&notes, align_up(size, alignment) - size);
    }
}
