#include "model/signature.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"

enum { SIGNATURE_FRAMES = 3, MAX_SIGNATURE_BYTES = 8 * KIB, MAX_SET_NAMES = 8, LEAST_REPEATS = 8 };

/* Without what the compiler adds to the copies and parts of a function. */
static char *stable_name(const Frame *frame)
{
    static const char *const additions[] = {" [clone ",   ".isra.", ".part.", ".constprop.",
                                            ".lto_priv.", ".llvm.", ".cold"};
    if (!frame->function)
        return frame->module ? format_text("%s+0x%lx", path_basename(frame->module),
                                           frame->managed ? frame->token : frame->offset)
                             : copy_text("??");
    char *name = copy_text(frame->function);
    for (size_t i = 0; i < COUNT_OF(additions) && !frame->managed; i++) {
        char *addition = strstr(name, additions[i]);
        if (addition)
            *addition = '\0';
    }
    return name;
}

/* How many frames lie above libc's start of the program or thread. */
static size_t depth_of(const CallStack *stack)
{
    for (size_t i = 1; i < stack->frames.count; i++) {
        const char *name = stack->frames.items[i].function, *callee = stack->frames.items[i - 1].function;
        if ((name && (text_after(name, "__libc_start") || text_equal(name, "start_thread"))) ||
            (callee && text_equal(callee, "main")))
            return i;
    }
    return stack->frames.count;
}

/* The system's frames differ between machines, so they count only where there are no others. */
static TextList names_of(const CallStack *stack, size_t most)
{
    FrameList frames = {stack->frames.items, depth_of(stack), 0};
    bool has_own = false;
    VECTOR_EACH (frame, &frames)
        has_own |= !frame_is_system(frame) && (frame->module || frame->function);
    TextList names = {0};
    VECTOR_EACH (frame, &frames)
        if (names.count < most && (!has_own || !frame_is_system(frame)))
            *VECTOR_ADD(&names) = stable_name(frame);
    return names;
}

static void write_names(Writer *writer, const char *lead, const TextList *names, const char *separator)
{
    for (size_t i = 0; i < names->count; i++)
        writer_format(writer, "%s%s", i ? separator : lead, names->items[i]);
}

static void write_stack(Writer *writer, const char *lead, const CallStack *stack, size_t most)
{
    CLEANUP(text_list_deinit) TextList names = names_of(stack, most);
    write_names(writer, lead, &names, " < ");
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Returns false if it is empty. */
static bool write_set(Writer *writer, TextList *names)
{
    if (names->count == 0)
        return false;
    qsort(names->items, names->count, sizeof(char *), compare_names);
    write_names(writer, " in ", &(TextList){names->items, min_u64(names->count, MAX_SET_NAMES), 0}, ", ");
    return true;
}

/* Where in its cycle a recursion runs out of stack is chance. A record tells the cycle's length; a core has it all. */
static bool write_recursion(Writer *writer, const CallStack *stack)
{
    const FrameList *frames = &stack->frames;
    size_t count = min_u64(frames->count, MAX_FRAMES);
    CLEANUP(text_list_deinit) TextList names = {0}, repeated = {0};
    for (size_t i = 0; i < count; i++)
        *VECTOR_ADD(&names) = stable_name(&frames->items[i]);
    for (size_t i = 0; i < count; i++) {
        size_t times = 0;
        bool is_in_cycle = false;
        for (size_t later = i; later < count; later++) {
            is_in_cycle |= later - i < frames->items[later].gap.period;
            times += text_equal(names.items[i], names.items[later]);
        }
        if ((is_in_cycle || times >= LEAST_REPEATS) && !frame_is_system(&frames->items[i]))
            text_list_add_once(&repeated, copy_text(names.items[i]));
    }
    return write_set(writer, &repeated);
}

/* Which thread of a deadlock comes first is chance too. */
static bool write_evidence(Writer *writer, const Finding *finding)
{
    CLEANUP(text_list_deinit) TextList places = {0};
    VECTOR_EACH (evidence, &finding->evidence) {
        CLEANUP(text_list_deinit) TextList names = names_of(&evidence->stack, 1);
        if (names.count > 0)
            text_list_add_once(&places, copy_text(names.items[0]));
    }
    return write_set(writer, &places);
}

/* A word that begins with a digit is an amount or an address. */
static void write_without_figures(Writer *writer, const char *text)
{
    for (bool in_word = false; *text;) {
        bool is_figure = !in_word && isdigit((unsigned char)*text);
        writer_char(writer, (char)(is_figure ? 'N' : *text));
        in_word = isalnum((unsigned char)*text) || *text == '_';
        for (text++; is_figure && (isalnum((unsigned char)*text) ||
                                   (*text && strchr(",.", *text) && isdigit((unsigned char)text[1])));)
            text++;
    }
}

static void write_places(Writer *writer, const Finding *finding)
{
    const Incident *incident = &finding->incident;
    const CallStack *telling = finding_telling_stack(finding);
    telling = telling->frames.count ? telling : &finding->stacks[ROLE_ALLOCATED];
    if ((incident->kind == KIND_STACK_OVERFLOW && write_recursion(writer, telling)) ||
        ((incident_is_cycle(incident) || telling->frames.count == 0) && write_evidence(writer, finding)))
        return;
    write_stack(writer, telling == &finding->stacks[ROLE_ALLOCATED] ? " of a block from " : " in ", telling,
                SIGNATURE_FRAMES);
    write_stack(writer, "; freed in ", &finding->stacks[ROLE_FREED], 1);
    if (telling->frames.count == 0 && finding->verdict) {
        writer_text(writer, ": ");
        write_without_figures(writer, finding->verdict);
    }
}

static void write_exception_type(Writer *writer, const char *lead, const char *description)
{
    AUTO_FREE char *type = copy_text_prefix(description, strcspn(description, ":"));
    writer_format(writer, "%s%s", lead, type);
}

/* One place may wrap the exceptions of many, as Task.Wait does. */
static void write_innermost_cause(Writer *writer, const Finding *finding)
{
    const Evidence *innermost = NULL;
    VECTOR_EACH (evidence, &finding->evidence)
        innermost = text_after(evidence->text, CAUSED_BY) ? evidence : innermost;
    if (!innermost)
        return;
    write_exception_type(writer, "; ", innermost->text);
    write_stack(writer, " in ", &innermost->stack, 1);
}

Signature signature_of_finding(const Finding *finding)
{
    const Incident *incident = &finding->incident;
    char text[MAX_SIGNATURE_BYTES];
    Writer writer = WRITER_OVER(text);
    if (incident->kind == KIND_LEAK && incident->leak.leak_class != LEAK_DIRECT)
        writer_format(&writer, "%s ", leak_class_names[incident->leak.leak_class]);
    writer_text(&writer, kind_names[incident->kind]);
    if (incident->kind == KIND_CRASH && incident->signal) {
        writer_text(&writer, " by ");
        signal_name(&writer, incident->signal);
    }
    if (incident->kind == KIND_UNHANDLED_EXCEPTION && finding->verdict)
        write_exception_type(&writer, " ", finding->verdict);
    write_places(&writer, finding);
    write_innermost_cause(&writer, finding);
    return (Signature){hash_text(0, text), copy_text(text)};
}

Signature signature_of_stack(const char *label, const CallStack *stack)
{
    char text[MAX_SIGNATURE_BYTES];
    Writer writer = WRITER_OVER(text);
    writer_text(&writer, label);
    write_stack(&writer, " in ", stack, SIGNATURE_FRAMES);
    return (Signature){hash_text(0, text), copy_text(text)};
}

void signature_deinit(Signature *signature)
{
    free(signature->text);
}
