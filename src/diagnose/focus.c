#include "diagnose/focus.h"

#include <fnmatch.h>
#include <string.h>

#include "base/escape.h"
#include "base/text.h"
#include "symbols/demangle.h"

static bool function_matches(const char *pattern, const char *function)
{
    AUTO_FREE char *bare = bare_function_name(function);
    return fnmatch(pattern, function, 0) == 0 || fnmatch(pattern, bare, 0) == 0 || text_equal(pattern, function) ||
           text_equal(pattern, bare);
}

bool focus_matches(const OptionList *patterns, const CallStack *site)
{
    VECTOR_EACH (frame, &site->frames)
        for (size_t i = 0; frame->function && i < patterns->count; i++)
            if (function_matches(patterns->items[i], frame->function))
                return true;
    return false;
}

/* To focus on a wrapper of malloc would page nearly everything. */
static bool looks_general(const char *name)
{
    return strcasestr(name, "alloc") || strstr(name, "strdup") || text_after(name, "std::") ||
           text_after(name, "operator new") || name[0] == '_';
}

char *focus_pattern_for(const CallStack *allocated)
{
    AUTO_FREE char *best = NULL;
    size_t real_frames = 0;
    for (size_t i = 1; i < allocated->frames.count && real_frames < SITE_FRAMES && (!best || looks_general(best));
         i++) {
        const Frame *frame = &allocated->frames.items[i];
        real_frames += !frame->inlined;
        if (frame->function) {
            free_indirect(&best);
            best = bare_function_name(frame->function);
        }
    }
    if (!best)
        return NULL;
    char quoted[512];
    Writer writer = WRITER_OVER(quoted);
    escape_shell(&writer, best);
    return writer.overflowed ? NULL : copy_text(quoted);
}
