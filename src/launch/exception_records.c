#include "launch/exception_records.h"

#include <signal.h>
#include <stdlib.h>

#include "base/hash.h"
#include "stacks/thrown.h"
#include "stacks/unhandled.h"

/* The exception becomes a part of the record's identity too. */
static void take_trace(const Scene *scene, Instance exception, Record *record, RecordStack *stack)
{
    Unwound thrown = thrown_frames(scene, exception);
    stack->count = min_u64(thrown.frames.count, MAX_FRAMES);
    stack->present = stack->count > 0;
    stack->end = stack->count < thrown.frames.count ? STACK_TOO_DEEP : STACK_WHOLE;
    for (size_t i = 0; i < stack->count; i++)
        stack->frames[i] = thrown.frames.items[i];
    free(thrown.frames.items);
    record->identity =
        hash_managed_frames(hash_text(record->identity, type_name(scene->runtime, exception.type)), stack);
}

static void add_causes(const Scene *scene, Instance exception, ParsedRecord *parsed)
{
    Record *record = &parsed->record;
    InstanceList causes = exception_all_causes(scene->runtime, exception);
    RecordEvidence *evidence = allocate(record->evidence_count + causes.count, sizeof *evidence);
    for (size_t i = 0; i < record->evidence_count; i++)
        evidence[i] = record->evidence[i];
    free(record->evidence);
    record->evidence = evidence;
    VECTOR_EACH (cause, &causes) {
        RecordEvidence *added = &evidence[record->evidence_count++];
        AUTO_FREE char *text = exception_describe(scene->runtime, *cause);
        added->text = parsed_record_keep(parsed, format_text(CAUSED_BY "%s", text));
        take_trace(scene, *cause, record, &added->stack);
    }
    free(causes.items);
}

void explain_exception(FrameNamer *namer, ParsedRecord *parsed)
{
    Record *record = &parsed->record;
    if (record->incident.kind != KIND_CRASH || record->incident.signal != SIGABRT || record->incident.problem ||
        record->crash.sender)
        return;
    Subject *subject;
    error_destroy(frame_namer_subject(namer, record, &subject)); /* naming its frames has left a note */
    RecordStack *stack = &record->stacks[ROLE_ACCESS];
    Instance exception =
        subject ? unhandled_exception(&subject->scene, stack->tid, stack->frames, stack->count) : (Instance){0};
    if (!exception.type)
        return;
    const Scene *scene = &subject->scene;
    if (is_stack_overflow(scene, exception)) {
        record->incident.kind = KIND_STACK_OVERFLOW;
        return;
    }
    record->incident.kind = KIND_UNHANDLED_EXCEPTION;
    record->message = parsed_record_keep(parsed, exception_describe(scene->runtime, exception));
    record->crash.exception = parsed_record_keep(parsed, copy_text(type_name(scene->runtime, exception.type)));
    record->identity = 0;
    take_trace(scene, exception, record, stack);
    add_causes(scene, exception, parsed);
}
