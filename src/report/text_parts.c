#include "report/text_parts.h"

#include <string.h>

#include "base/escape.h"
#include "base/text.h"

/* Longer names push their own line out, and do not widen the column for all. */
enum { MAX_COLUMN = 44, MAX_WHOLE_NAME = 80 };

char *copy_escaped(const char *text)
{
    size_t capacity = 4 * strlen(text) + 1;
    char *safe = allocate(capacity, 1);
    Writer writer = writer_over(safe, capacity);
    escape_terminal(&writer, text);
    return safe;
}

void put(TextOutput out, const char *style, const char *text)
{
    AUTO_FREE char *safe = copy_escaped(text);
    bool styled = out.colour && *style;
    fprintf(out.stream, "%s%s%s", styled ? style : "", safe, styled ? "\033[0m" : "");
}

void put_line(TextOutput out, const char *style, const char *label, const char *text)
{
    put(out, style, label);
    put(out, PLAIN, text);
    fputc('\n', out.stream);
}

void put_process(TextOutput out, const char *program, int pid)
{
    AUTO_FREE char *label = !program ? copy_text("")
                            : !pid   ? format_text("   [%s]", path_basename(program))
                                     : format_text("   [%s, pid %d]", path_basename(program), pid);
    put_line(out, DIM, label, "");
}

char *remarks_of(const Frame *frame)
{
    return format_text("%s%s%s%s", frame->inlined ? " (inlined)" : "", frame->unloaded ? " (unloaded)" : "",
                       frame->uncertain ? " (uncertain)" : "", frame->unverified ? " (unverified)" : "");
}

char *place_of(const Frame *frame)
{
    AUTO_FREE char *remark = remarks_of(frame);
    if (frame->file)
        return format_text("%s:%u%s", path_basename(frame->file), frame->line, remark);
    if (frame->module && !frame->offset)
        return format_text("%s%s", path_basename(frame->module), remark);
    if (frame->module)
        return format_text("%s+0x%lx%s", path_basename(frame->module), frame->offset, remark);
    return frame->address ? format_text("0x%lx (in no module)", frame->address) : copy_text("");
}

static const char *name_of(const Frame *frame)
{
    return frame->function ? frame->function : "??";
}

/* Template arguments can push the place off the screen. JSON has the whole name. */
static char *short_name_of(const Frame *frame)
{
    const char *name = name_of(frame);
    size_t length = strlen(name), used = 0;
    if (length <= MAX_WHOLE_NAME)
        return copy_text(name);
    char *shortened = allocate(length + 1, 1);
    int depth = 0;
    for (const char *at = name; *at && depth >= 0; at++) {
        depth -= *at == '>';
        if (depth == 0)
            shortened[used++] = *at;
        depth += *at == '<';
    }
    return depth == 0 ? shortened : memcpy(shortened, name, length + 1); /* unbalanced, as in operator<< */
}

/* What called main is always the same. */
static size_t shown_frames(const CallStack *stack)
{
    for (size_t i = stack->frames.count; i-- > 0;)
        if (text_equal(name_of(&stack->frames.items[i]), "main"))
            return i + 1;
    return stack->frames.count;
}

static int widened(int width, const char *text)
{
    size_t length = strlen(text);
    return length <= MAX_COLUMN && (int)length > width ? (int)length : width;
}

void columns_fit(Columns *columns, const CallStack *stack)
{
    for (size_t i = 0, count = shown_frames(stack); i < count; i++) {
        const Frame *frame = &stack->frames.items[i];
        AUTO_FREE char *place = place_of(frame), *name = short_name_of(frame);
        columns->name = widened(columns->name, name);
        columns->place = frame->source ? widened(columns->place, place) : columns->place;
    }
}

static void pad(TextOutput out, const char *after, int width)
{
    int length = (int)min_u64(strlen(after), (uint64_t)width);
    fprintf(out.stream, "%*s", width - length + 2, "");
}

static void write_frame(TextOutput out, const Frame *frame, size_t index, size_t count, Columns columns)
{
    AUTO_FREE char *place = place_of(frame), *name = short_name_of(frame);
    fprintf(out.stream, "  #%-*zu ", count > 100 ? 3 : count > 10 ? 2 : 1, index);
    put(out, frame->source ? BOLD : PLAIN, name);
    if (*place) {
        pad(out, name, columns.name);
        put(out, frame->file ? CYAN : DIM, place);
    }
    if (frame->source) {
        pad(out, place, columns.place);
        put(out, PLAIN, frame->source);
    }
    fputc('\n', out.stream);
}

void put_frames(TextOutput out, const CallStack *stack, Columns columns)
{
    size_t count = shown_frames(stack);
    for (size_t i = 0; i < count; i++) {
        write_frame(out, &stack->frames.items[i], i, count, columns);
        char gap[96] = "  ";
        Writer writer = writer_over(gap + 2, sizeof gap - 2);
        record_write_gap(&writer, stack->frames.items[i].gap);
        if (stack->frames.items[i].gap.frames)
            put_line(out, DIM, gap, "");
    }
    if (stack->end != STACK_WHOLE && (count == 0 || !text_equal(name_of(&stack->frames.items[count - 1]), "main")))
        put_line(out, DIM,
                 stack->end == STACK_CUT ? "  ... its callers are unknown"
                                         : "  ... more frames; run and catch keep more with --frames",
                 "");
}
