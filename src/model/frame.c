#include "model/frame.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"

/* A self-contained program has them in its own folder. */
bool is_part_of_dotnet(const char *path)
{
    static const char *const starts[] = {"libcoreclr.so", "libclrjit.so",          "libclrgc",
                                         "libhostfxr.so", "libhostpolicy.so",      "libSystem.",
                                         "System.",       "Microsoft.AspNetCore.", "Microsoft.Extensions."};
    return text_starts_with_any(path_basename(path), starts, COUNT_OF(starts)) ||
           text_equal(path_basename(path), "dotnet") || strstr(path, "/shared/Microsoft.");
}

static bool is_system_library(const char *path)
{
    static const char *const folders[] = {"/lib/", "/lib64/", "/lib/x86_64-linux-gnu/"};
    static const char *const anywhere[] = {"libc.so", "libstdc++.so", "libgcc_s.so", "libc++.so", "libc++abi.so"};
    const char *rest = text_after(path, "/usr") ? path + strlen("/usr") : path;
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (text_after(rest, folders[i]) == path_basename(path))
            return true;
    return text_equal(path, VDSO_NAME) || text_starts_with_any(path_basename(path), anywhere, COUNT_OF(anywhere)) ||
           is_part_of_dotnet(path);
}

/* A finished report has neither libraries nor folders. Without this, all of a program's aborts would look alike, and so
 * would all uses of a std::mutex. */
static bool has_a_system_name(const char *function)
{
    static const char *const starts[] = {"__pthread_kill",  "__assert_",   "__libc_message",
                                         "__fortify_fail",  "__chk_fail",  "__stack_chk_fail",
                                         "malloc_printerr", "_int_free",   "_int_malloc",
                                         "std::",           "__gnu_cxx::", "__gthread_",
                                         "__cxa_"};
    return text_starts_with_any(function, starts, COUNT_OF(starts)) || text_equal(function, "raise") ||
           text_equal(function, "abort");
}

/* Where a debugger has a file to give, it leaves out the library; the last ones are glibc's. */
bool frame_is_system(const Frame *frame)
{
    static const char *const places[] = {"/usr/include/",  "/usr/lib/gcc/", "/include/c++/",
                                         "/libstdc++-v3/", "../sysdeps/",   "./nptl/",
                                         "../nptl/",       "./libio/",      "../csu/"};
    for (size_t i = 0; frame->file && i < COUNT_OF(places); i++)
        if (strstr(frame->file, places[i]))
            return true;
    if (frame->managed && !frame->module)
        return !frame->function || strstr(frame->function, "IL_STUB_");
    if (!frame->module && frame->function && has_a_system_name(frame->function))
        return true;
    return frame->module ? is_system_library(frame->module)
                         : frame_is_replaced(frame) && !frame->file && !frame->inlined;
}

uint64_t frame_hash(uint64_t hash, const Frame *frame)
{
    hash = hash_word(hash_text(hash_text(hash, frame->function), frame->file), frame->line * 2UL + frame->inlined);
    return frame->file ? hash
                       : hash_word(hash_text(hash, frame->module), frame->module ? frame->offset : frame->address);
}

void frame_deinit(Frame *frame)
{
    free(frame->function);
    free(frame->symbol);
    free(frame->file);
    free(frame->source);
    free(frame->module);
}

void frames_deinit(FrameList *frames)
{
    VECTOR_EACH (frame, frames)
        frame_deinit(frame);
    free(frames->items);
}

void call_stack_deinit(CallStack *stack)
{
    free(stack->thread_name);
    frames_deinit(&stack->frames);
}

const Frame *stack_telling_frame(const CallStack *stack, bool *is_innermost)
{
    const Frame *unnamed = NULL, *managed = NULL;
    VECTOR_EACH (frame, &stack->frames) {
        *is_innermost = !unnamed;
        if (!frame_is_system(frame) && frame->function)
            return frame;
        unnamed = unnamed || frame_is_system(frame) ? unnamed : frame;
        managed = managed || !frame->managed ? managed : frame;
    }
    return unnamed ? unnamed : managed ? managed : stack->frames.count ? stack->frames.items : NULL;
}

char *stack_thread_title(const CallStack *stack)
{
    char text[128];
    Writer writer = WRITER_OVER(text);
    record_write_thread(&writer, stack->tid, stack->thread_name);
    return copy_text(text);
}

char *stack_site(const CallStack *stack)
{
    bool is_innermost = true;
    const Frame *frame = stack_telling_frame(stack, &is_innermost);
    if (!frame || !frame->function)
        return format_text("in %s", frame && frame->module ? path_basename(frame->module) : "an unknown place");
    return frame->file ? format_text("%s %s at %s:%u", is_innermost ? "in" : "under", frame->function,
                                     path_basename(frame->file), frame->line)
                       : format_text("%s %s", is_innermost ? "in" : "under", frame->function);
}
