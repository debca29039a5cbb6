#include "model/finding.h"

#include <stdlib.h>
#include <string.h>

void text_list_add_once(TextList *list, char *text)
{
    VECTOR_EACH (item, list) {
        if (strcmp(*item, text) == 0) {
            free(text);
            return;
        }
    }
    *VECTOR_ADD(list) = text;
}

const CallStack *finding_telling_stack(const Finding *finding)
{
    return &finding->stacks[incident_seen_late(&finding->incident) ? ROLE_ALLOCATED : ROLE_ACCESS];
}

void finding_deinit(Finding *finding)
{
    for (StackRole role = 0; role < ROLE_COUNT; role++)
        call_stack_deinit(&finding->stacks[role]);
    VECTOR_EACH (note, &finding->notes)
        free(*note);
    free(finding->notes.items);
    free(finding->program);
    free(finding->verdict);
    free(finding->rerun);
    free(finding->next);
}

size_t run_result_heap_errors(const RunResult *result)
{
    size_t count = 0;
    VECTOR_EACH (finding, &result->findings)
        count += kind_is_heap_error(finding->incident.kind);
    return count;
}

void run_result_deinit(RunResult *result)
{
    VECTOR_EACH (finding, &result->findings)
        finding_deinit(finding);
    VECTOR_EACH (unchecked, &result->unchecked) {
        free(unchecked->program);
        free(unchecked->message);
    }
    free(result->findings.items);
    free(result->unchecked.items);
}
