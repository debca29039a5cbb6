#include "launch/managed_frames.h"

#include "base/hash.h"

void frame_namer_deinit(FrameNamer *namer)
{
    if (namer->subject.target)
        subject_deinit(&namer->subject);
    *namer = (FrameNamer){.server = namer->server, .symbolizer = namer->symbolizer};
}

static bool has_generated(const RecordStack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        if (frame_is_generated(&stack->frames[i]))
            return true;
    return false;
}

static bool may_be_managed(const Record *record)
{
    bool may = false;
    for (StackRole role = 0; role < ROLE_COUNT; role++)
        may |= has_generated(&record->stacks[role]);
    for (size_t i = 0; i < record->evidence_count; i++)
        may |= has_generated(&record->evidence[i].stack);
    for (size_t i = 0; i < record->thread_count && !may; i++)
        may = has_generated(&record->thread(record, i)->stack);
    return may;
}

static Error *look_at(FrameNamer *namer, int own_pid)
{
    if (namer->subject.target && namer->own_pid == own_pid && !target_has_ended(namer->subject.target))
        return namer->subject.scene.runtime ? NULL : scene_refresh(&namer->subject.scene);
    frame_namer_deinit(namer);
    namer->own_pid = own_pid;
    int pid = server_find_client(namer->server, own_pid);
    Target *target = NULL;
    Error *error = pid ? target_open_process(pid, &target) : NULL;
    return error || !pid ? error : subject_init(&namer->subject, target, namer->symbolizer);
}

uint64_t hash_managed_frames(uint64_t hash, const RecordStack *stack)
{
    for (const RecordFrame *frame = stack->frames; frame < stack->frames + stack->count; frame++)
        if (frame->managed)
            hash = hash_word(hash_text(hash, frame->managed->function), frame->managed->il_offset);
    return hash;
}

void name_managed_frames(FrameNamer *namer, ParsedRecord *parsed, TextList *notes)
{
    Record *record = &parsed->record;
    if (record->type == RECORD_BINDING || !may_be_managed(record))
        return;
    error_destroy(look_at(namer, record->pid)); /* it need not be .NET at all */
    if (!namer->subject.scene.managed)
        return;
    parsed_record_name_managed(parsed, namer->subject.scene.managed);
    if (record->type == RECORD_FINDING && record->incident.kind == KIND_LEAK)
        record->identity = hash_managed_frames(record->identity, &record->stacks[ROLE_ALLOCATED]);
    scene_gather_notes(&namer->subject.scene, notes);
}

Error *frame_namer_subject(FrameNamer *namer, const Record *record, Subject **subject)
{
    *subject = NULL;
    if (!may_be_managed(record))
        return NULL;
    Error *error = look_at(namer, record->pid);
    if (error || !namer->subject.target)
        return error ? error : error_create(0, "process %d has ended, or may not be read", record->pid);
    Runtime *runtime = namer->subject.scene.runtime;
    if (!runtime)
        return NULL;
    runtime_forget(runtime);
    if ((error = scene_refresh(&namer->subject.scene)) || (error = runtime_ready(runtime)))
        return error;
    *subject = &namer->subject;
    return NULL;
}
