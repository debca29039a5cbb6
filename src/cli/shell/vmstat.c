/* The command that splits the target's memory by kind. */
#include "cli/shell/heap.h"

#include "footprint/footprint.h"
#include "report/footprint.h"

/* Returns how many it has added. */
static size_t add_heap(Shell *shell, HeapChoice choice, Heap **heap)
{
    Error *failure = shell_heap_of(shell, choice, heap);
    if (failure)
        text_list_add_once(&shell->subject.notes, copy_text(failure->message));
    else
        pass_on_doubts(shell, *heap);
    error_destroy(failure);
    return *heap != NULL;
}

static Error *show_kinds(Shell *shell, const Request *request)
{
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (error)
        return error;
    Heap *heaps[2];
    size_t count = shell->subject.scene.runtime ? add_heap(shell, HEAP_MANAGED, heaps) : 0;
    count += add_heap(shell, HEAP_NATIVE, heaps + count);
    subject_release(&shell->subject);
    CLEANUP(footprint_deinit) Footprint footprint;
    if ((error = footprint_measure(&shell->subject, heaps, count, &footprint)))
        return error;
    sheet_footprint_kinds(&shell->sheet, &footprint);
    VECTOR_EACH (note, &footprint.notes)
        text_list_add_once(&shell->subject.notes, copy_text(*note));
    return NULL;
}

const ShellCommand vmstat_commands[] = {
    {"vmstat", "", "split the memory into heap, stacks, files and the rest", "vmstat", NEEDS_HEAP, show_kinds, NULL},
    {0},
};
