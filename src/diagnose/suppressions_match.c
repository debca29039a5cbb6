#include "diagnose/suppressions.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* A sanitizer's pattern matches any part, unless ^ or $ anchors it. */
static bool any_frame_matches(const FramePattern *pattern, const FrameList *frames)
{
    const char *text = pattern->text;
    bool from_start = text[0] == '^', to_end = text[strlen(text) - 1] == '$';
    AUTO_FREE char *glob = format_text("%s%.*s%s", from_start ? "" : "*", (int)(strlen(text) - from_start - to_end),
                                       text + from_start, to_end ? "" : "*");
    VECTOR_EACH (frame, frames) {
        if (glob_matches(glob, frame->function) || glob_matches(glob, frame->file) || glob_matches(glob, frame->module))
            return true;
        if (pattern->type == PATTERN_INNERMOST)
            break;
    }
    return false;
}

/* What Valgrind calls some of the allocator's functions. */
static bool is_valgrinds_name(const char *pattern, const Frame *frame)
{
    static const char *const names[][2] = {{"memalign", "aligned_alloc"},
                                           {"memalign", "valloc"},
                                           {"malloc", "realloc"},
                                           {"malloc", "reallocarray"},
                                           {"realloc", "reallocarray"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(pattern, names[i][0]) && text_equal(frame->function, names[i][1]))
            return true;
    return frame->symbol && strncmp(pattern, frame->symbol, strlen("_Znw")) == 0; /* any form of the operator */
}

static bool function_matches(const char *pattern, const Frame *frame)
{
    if (glob_matches(pattern, frame->symbol) || glob_matches(pattern, frame->function) || text_equal(pattern, "*"))
        return true;
    if (!frame->function)
        return false;
    if (text_equal(pattern, "(below main)"))
        return text_after(frame->function, "__libc_start_") || text_equal(frame->function, "_start");
    if (text_equal(pattern, "UnknownInlinedFun"))
        return frame->inlined;
    if (frame_is_replaced(frame))
        return is_valgrinds_name(pattern, frame);
    if (!frame->module || !text_after(path_basename(frame->module), "libc.so"))
        return false;
    /* libc defines its functions under names with leading underscores. Under Valgrind it does without clone3. */
    const char *wanted = pattern + strspn(pattern, "_"), *name = frame->function + strspn(frame->function, "_");
    return text_equal(wanted, name) || (text_equal(wanted, "clone") && text_equal(name, "clone3"));
}

static bool frame_matches(const FramePattern *pattern, const Frame *frame)
{
    if (pattern->type == PATTERN_FUNCTION)
        return function_matches(pattern->text, frame);
    if (pattern->type == PATTERN_SOURCE)
        return frame->file && glob_matches(pattern->text, path_basename(frame->file)) &&
               (!pattern->line || pattern->line == frame->line);
    if (frame_is_replaced(frame))
        return strstr(pattern->text, "vgpreload") || strstr(pattern->text, "libc") || text_equal(pattern->text, "*");
    if (glob_matches(pattern->text, frame->module ? frame->module : "???"))
        return true;
    AUTO_FREE char *target = frame->module ? realpath(frame->module, NULL) : NULL; /* Valgrind follows links */
    return glob_matches(pattern->text, target);
}

/* How the patterns so far can end at a frame. Valgrind also shows what a function that we replace calls in turn, such
 * as malloc within strdup, so any patterns may come within such a frame, as long as one then names it. */
typedef struct {
    bool before;
    bool within;
} Position;

static bool advance(const FramePattern *pattern, const FrameList *frames, Position *at, bool is_last)
{
    bool any = false;
    at[frames->count].before = false;
    for (size_t i = frames->count; i-- > 0;) {
        const Frame *frame = &frames->items[i];
        bool here = at[i].before || at[i].within;
        bool matches =
            here && (frame_matches(pattern, frame) || (at[i].within && strstr(pattern->text, frame->function)));
        at[i + 1].before |= matches;
        at[i] = (Position){.within = here && frame_is_replaced(frame) && !is_last};
        any |= matches || at[i].within;
    }
    return any;
}

/* The patterns must match the innermost frames. */
static bool stack_matches(const Suppression *suppression, const FrameList *frames)
{
    AUTO_FREE Position *at = allocate(frames->count + 1, sizeof *at);
    at[0].before = true;
    VECTOR_EACH (pattern, &suppression->frames) {
        bool any = false;
        if (pattern->type != PATTERN_ANY_FRAMES)
            any = advance(pattern, frames, at, pattern + 1 == suppression->frames.items + suppression->frames.count);
        for (size_t i = 0; pattern->type == PATTERN_ANY_FRAMES && i <= frames->count; i++)
            at[i].before = any |= at[i].before;
        if (!any)
            return false;
    }
    return true;
}

static bool suppresses(const Suppression *suppression, const FrameList *frames)
{
    const FramePattern *first = suppression->frames.items;
    return first->type >= PATTERN_ANYWHERE ? any_frame_matches(first, frames) : stack_matches(suppression, frames);
}

/* Any step of a cycle may be the one that closes it. */
bool suppressions_match(const Suppressions *suppressions, const Finding *finding)
{
    const Incident *incident = &finding->incident;
    VECTOR_EACH (suppression, suppressions) {
        if (!(suppression->kinds >> incident->kind & 1) ||
            (incident->kind == KIND_LEAK && !(suppression->leak_classes >> incident->leak.leak_class & 1)))
            continue;
        if (suppresses(suppression, &finding_telling_stack(finding)->frames))
            return true;
        VECTOR_EACH (evidence, &finding->evidence)
            if (incident_is_cycle(incident) && suppresses(suppression, &evidence->stack.frames))
                return true;
    }
    return false;
}
