/* `strings`, for the managed heap. */
#include "cli/shell/dotnet/objects.h"

#include <stdlib.h>

#include "cli/shell/heap.h"
#include "dotnet/objects.h"
#include "heap/managed/duplicates.h"
#include "heap/managed/managed.h"

enum { SHOWN_CHARACTERS = 200 };

typedef struct {
    Shell *shell;
    Range range;
    uint64_t least;
    uint64_t most;
} Question;

static void write_groups(Sheet *sheet, Runtime *runtime, const StringGroup *groups, size_t count)
{
    static const Column columns[] = {{"count", "Count", 9},
                                     {"bytes", "TotalSize", 12},
                                     {"wasted", "Wasted", 12},
                                     {"address", "Example", 16},
                                     {"length", "Length", 7},
                                     {"text", "Text", 0},
                                     {0}};
    sheet_table(sheet, "strings", columns);
    for (const StringGroup *group = groups; count-- > 0 && !sheet_is_abandoned(sheet); group++) {
        AUTO_FREE char *text = string_text(runtime, object_at(runtime, group->example), SHOWN_CHARACTERS);
        SHEET_ROW(sheet, NUMBER(group->count), NUMBER(group->count * group->size), NUMBER(string_group_waste(group)),
                  ADDRESS(group->example), NUMBER(group->length), TEXT(text));
    }
    sheet_end(sheet);
}

static Error *answer(Subject *subject, void *context)
{
    const Question *question = context;
    Sheet *sheet = &question->shell->sheet;
    Runtime *runtime;
    Heap *heap;
    Error *error = subject_runtime(subject, &runtime);
    if (error || (error = heap_for_command(question->shell, &heap)))
        return error;
    if (!managed_layout(heap_provider(heap)))
        return error_create(0, "the managed heap cannot be read; 'heap native' lets this search all memory");
    StringGroups groups = managed_string_groups(heap_provider(heap), question->range, question->least);
    uint64_t count = 0, bytes = 0, wasted = 0,
             shown = question->most ? min_u64(question->most, groups.count) : groups.count;
    VECTOR_EACH (group, &groups) {
        count += group->count;
        bytes += group->count * group->size;
        wasted += string_group_waste(group);
    }
    write_groups(sheet, runtime, groups.items, shown);
    sheet_field(sheet, "omitted", "texts not shown, which -max adds",
                shown < groups.count ? NUMBER(groups.count - shown) : UNKNOWN);
    sheet_field(sheet, "count", "strings", NUMBER(count));
    sheet_field(sheet, "distinct", "different texts", NUMBER(groups.count));
    sheet_field(sheet, "bytes", "bytes", BYTES(bytes));
    sheet_field(sheet, "wasted", "of that, in copies", BYTES(wasted));
    free(groups.items);
    return NULL;
}

Error *shell_managed_strings(Shell *shell, Range range, uint64_t least, uint64_t most)
{
    return subject_hold(&shell->subject, answer, &(Question){shell, range, least, most});
}
