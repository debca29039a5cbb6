#include "report/profile_names.h"

#include "base/text.h"

char *frame_label(const Frame *frame)
{
    if (frame->function)
        return copy_text(frame->function);
    if (frame->module && frame->offset)
        return format_text("%s+0x%lx", path_basename(frame->module), frame->offset);
    return frame->module ? format_text("[%s]", path_basename(frame->module)) : format_text("0x%lx", frame->address);
}

char *situation_label(const Situation *situation)
{
    if (situation->kind == WAIT_NONE)
        return NULL;
    const char *kind = wait_kind_phrase(situation->kind), *object = situation->object;
    if (!wait_is_lock(situation->kind) && !wait_is_signal(situation->kind)) {
        const char *call = situation->call && situation->kind != WAIT_JOIN ? situation->call : kind;
        return object ? format_text("%s on %s", call, object) : copy_text(call);
    }
    if (object)
        return format_text("%s %s", kind, object);
    return situation->address ? format_text("%s 0x%lx", kind, situation->address) : copy_text(kind);
}
