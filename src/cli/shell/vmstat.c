/* The command that splits the target's memory by kind. */
#include "cli/shell/shell.h"

#include "footprint/footprint.h"
#include "report/footprint.h"

static Error *show_kinds(Shell *shell, const Request *request)
{
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (error)
        return error;
    Heap *heap;
    Error *failure = shell_heap_of(shell, HEAP_NATIVE, &heap);
    if (failure)
        text_list_add_once(&shell->subject.notes, copy_text(failure->message));
    error_destroy(failure);
    subject_release(&shell->subject);
    CLEANUP(footprint_deinit) Footprint footprint;
    if ((error = footprint_measure(&shell->subject, &heap, heap != NULL, &footprint)))
        return error;
    sheet_footprint_kinds(&shell->sheet, &footprint);
    VECTOR_EACH (note, &footprint.notes)
        text_list_add_once(&shell->subject.notes, copy_text(*note));
    return NULL;
}

const ShellCommand vmstat_commands[] = {
    {"vmstat", "", "split the memory into heap, stacks, files and the rest", "vmstat", NEEDS_STILLNESS, show_kinds,
     NULL},
    {0},
};
