#include "diagnose/suppressions.h"

#include <string.h>

#include "base/text.h"

/* Only * and ? are special; fnmatch would trip on the brackets of operator[]. */
static bool glob_matches(const char *pattern, const char *text)
{
    const char *after_star = NULL, *resume = NULL;
    while (text && *text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = text;
        } else if (*pattern == '?' || *pattern == *text) {
            pattern++, text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++resume;
        } else {
            return false;
        }
    }
    return text && !pattern[strspn(pattern, "*")];
}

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

static bool function_matches(const char *pattern, const Frame *frame)
{
    if (glob_matches(pattern, frame->symbol) || glob_matches(pattern, frame->function) || text_equal(pattern, "*"))
        return true;
    if (!frame->function)
        return false;
    if (text_equal(pattern, "(below main)"))
        return text_after(frame->function, "__libc_start_") || text_equal(frame->function, "_start");
    /* One frame stands for all the forms of an operator. */
    return frame_is_replaced(frame) && frame->symbol && strncmp(pattern, frame->symbol, strlen("_Znw")) == 0;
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
    return glob_matches(pattern->text, frame->module ? frame->module : "???");
}

/* Valgrind shows what a function that we replace calls in turn: malloc within strdup, libc's own within asprintf. */
static bool may_lie_within_replaced(const FramePattern *pattern)
{
    if (pattern->type == PATTERN_OBJECT)
        return strstr(pattern->text, "libc") != NULL;
    return pattern->type == PATTERN_FUNCTION &&
           (text_equal(pattern->text, "malloc") || text_after(pattern->text, "__") ||
            text_after(pattern->text, "_IO_") || (pattern->text[0] == 'v' && strstr(pattern->text, "printf")));
}

/* The patterns must match the innermost frames. `reached[i]` says that those so far can match the first i. */
static bool stack_matches(const Suppression *suppression, const FrameList *frames)
{
    AUTO_FREE bool *reached = allocate(frames->count + 1, sizeof *reached);
    reached[0] = true;
    VECTOR_EACH (pattern, &suppression->frames) {
        bool any = false;
        if (pattern->type == PATTERN_ANY_FRAMES) {
            for (size_t i = 1; i <= frames->count; i++)
                reached[i] |= reached[i - 1];
            continue;
        }
        reached[frames->count] = false;
        for (size_t i = frames->count; i-- > 0;) {
            const Frame *frame = &frames->items[i];
            bool matches = reached[i] && frame_matches(pattern, frame);
            reached[i + 1] |= matches;
            reached[i] = reached[i] && frame_is_replaced(frame) && may_lie_within_replaced(pattern) &&
                         pattern + 1 < suppression->frames.items + suppression->frames.count;
            any |= matches || reached[i];
        }
        if (!any)
            return false;
    }
    return true;
}

bool suppressions_match(const Suppressions *suppressions, const Finding *finding)
{
    const Incident *incident = &finding->incident;
    const FrameList *frames = &finding_telling_stack(finding)->frames;
    VECTOR_EACH (suppression, suppressions) {
        if (!(suppression->kinds >> incident->kind & 1) ||
            (incident->kind == KIND_LEAK && !(suppression->leak_classes >> incident->leak.leak_class & 1)))
            continue;
        const FramePattern *first = suppression->frames.items;
        if (first->type >= PATTERN_ANYWHERE ? any_frame_matches(first, frames) : stack_matches(suppression, frames))
            return true;
    }
    return false;
}
