#include "model/finding.h"

#include <stdlib.h>
#include <string.h>

bool text_list_has(const TextList *list, const char *text)
{
    VECTOR_EACH (item, list)
        if (strcmp(*item, text) == 0)
            return true;
    return false;
}

void text_list_add_once(TextList *list, char *text)
{
    if (text_list_has(list, text))
        free(text);
    else
        *VECTOR_ADD(list) = text;
}

const CallStack *finding_telling_stack(const Finding *finding)
{
    if (finding->incident.kind == KIND_FD_LEAK)
        return &finding->stacks[ROLE_OPENED];
    return &finding->stacks[incident_seen_late(&finding->incident) ? ROLE_ALLOCATED : ROLE_ACCESS];
}

int64_t finding_bytes(const Finding *finding)
{
    return finding->growth.history.count ? finding->growth.bytes
                                         : (int64_t)min_u64(finding->incident.leak.bytes, INT64_MAX);
}

int64_t finding_blocks(const Finding *finding)
{
    return finding->growth.history.count ? finding->growth.blocks
                                         : (int64_t)min_u64(finding->incident.leak.blocks, INT64_MAX);
}

void text_list_deinit(TextList *list)
{
    VECTOR_EACH (text, list)
        free(*text);
    free(list->items);
}

void findings_deinit(FindingList *findings)
{
    VECTOR_EACH (finding, findings)
        finding_deinit(finding);
    free(findings->items);
}

static void crash_deinit(Crash *crash)
{
    const char *const strings[] = {crash->facts.message, crash->facts.exception, crash->facts.permissions,
                                   crash->facts.path, crash->cause};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        free((char *)strings[i]);
    VECTOR_EACH (thread, &crash->threads)
        call_stack_deinit(&thread->stack);
    free(crash->threads.items);
}

void finding_deinit(Finding *finding)
{
    crash_deinit(&finding->crash);
    for (StackRole role = 0; role < ROLE_COUNT; role++)
        call_stack_deinit(&finding->stacks[role]);
    text_list_deinit(&finding->notes);
    free(finding->growth.history.items);
    free(finding->program);
    free(finding->verdict);
    free(finding->rerun);
    free(finding->next);
    free(finding->command);
    free(finding->log);
    VECTOR_EACH (evidence, &finding->evidence) {
        free(evidence->text);
        call_stack_deinit(&evidence->stack);
    }
    free(finding->evidence.items);
    locks_deinit(&finding->locks);
}

size_t run_result_count(const RunResult *result, bool (*is_counted)(Kind kind))
{
    size_t count = 0;
    VECTOR_EACH (finding, &result->findings)
        count += is_counted(finding->incident.kind);
    return count;
}

void run_result_deinit(RunResult *result)
{
    findings_deinit(&result->findings);
    VECTOR_EACH (process, &result->statistics) {
        VECTOR_EACH (entry, &process->ranked)
            call_stack_deinit(&entry->stack);
        free(process->ranked.items);
        free(process->program);
    }
    VECTOR_EACH (unchecked, &result->unchecked) {
        free(unchecked->program);
        free(unchecked->message);
    }
    free(result->statistics.items);
    free(result->unchecked.items);
}
