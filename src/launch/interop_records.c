#include "launch/interop_records.h"

#include <stdlib.h>

#include "interop/explanation.h"

typedef Explanation Explainer(Subject *subject, const Record *record);

/* Takes over the explanation. These records come without evidence of their own. */
static void rewrite(ParsedRecord *parsed, Explanation explanation)
{
    Record *record = &parsed->record;
    if (explanation.problem) {
        record->type = RECORD_FINDING;
        record->incident.problem = explanation.problem;
        record->incident.kind = problem_facts[explanation.problem].kind;
        record->message = parsed_record_keep(parsed, explanation.verdict);
        record->identity = explanation.identity ? explanation.identity : record->identity;
    }
    free(record->evidence);
    record->evidence_count = explanation.evidence.count;
    record->evidence = record->evidence_count ? allocate(record->evidence_count, sizeof *record->evidence) : NULL;
    for (size_t i = 0; i < record->evidence_count; i++)
        record->evidence[i].text = parsed_record_keep(parsed, explanation.evidence.items[i]);
    free(explanation.evidence.items);
}

static Error *explain_by(Explainer *explain, FrameNamer *namer, ParsedRecord *parsed)
{
    Subject *subject;
    Error *failure = frame_namer_subject(namer, &parsed->record, &subject);
    if (failure) {
        Error *error = error_create(0, "interop is not fully checked: %s", failure->message);
        error_destroy(failure);
        return error;
    }
    Explanation explanation = subject ? explain(subject, &parsed->record) : (Explanation){0};
    AUTO_FREE char *gap = explanation.gap;
    rewrite(parsed, explanation);
    return gap ? error_create(0, "%s", gap) : NULL;
}

Error *judge_binding(FrameNamer *namer, ParsedRecord *parsed)
{
    return explain_by(explain_binding, namer, parsed);
}

Error *explain_finding(FrameNamer *namer, ParsedRecord *parsed)
{
    const Incident *incident = &parsed->record.incident;
    return incident->kind == KIND_CRASH         ? explain_by(explain_crash, namer, parsed)
           : kind_is_heap_error(incident->kind) ? explain_by(explain_ownership, namer, parsed)
                                                : NULL;
}
