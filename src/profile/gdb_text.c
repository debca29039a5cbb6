#include "profile/gdb_text.h"

#include <stdlib.h>

#include "base/escape.h"
#include "base/index.h"
#include "base/prefix.h"
#include "base/scan.h"
#include "base/writer.h"
#include "profile/gdb_frame.h"

enum { MAX_FRAME_BYTES = 256 * KIB, MAX_FRAME_LINES = 200, NANOSECOND_DIGITS = 9, SECOND = 1000000000 };

typedef enum { FORM_BARE, FORM_GDB, FORM_EU_STACK } Form; /* a bare stack has no heading that names its thread */

typedef struct {
    Form form;
    int tid;
    char *name;
    CallStack stack;
    ShownLock lock;
} SavedThread;

typedef struct {
    const GdbTextSink *sink;
    size_t stacks; /* that the sink has been given */
    bool headed;   /* some thread has had a heading */
    uint64_t time; /* if the file gives times before their probes; pt-pmp gives them after */
    char *broken;  /* the start of a line, before the pager's prompt */

    /* The probe is held back until its time is known. */
    VECTOR(SavedThread) threads;
    Index tids;
    size_t size;

    SavedThread *open; /* the last of them, while more of its frames may come */
    char *key;         /* of the log prefix of its last frame, if that has one */
    size_t prefix_length;
    size_t lines; /* of that frame, while more of them may come */
    Writer frame;
    char buffer[MAX_FRAME_BYTES];
} Reading;

/* Stacks */

/* gdb leaves out the address of a function that the frame before is inlined into. It also does so at the start of a
 * line of source, which only an interrupted frame can be at, and everywhere after `set print address off`. */
static void mark_inlined_by_gdb(FrameList *frames)
{
    bool addressed = false;
    VECTOR_EACH (frame, frames)
        addressed |= frame->address != 0;
    for (size_t i = 1; addressed && i < frames->count; i++) {
        Frame *frame = &frames->items[i], *inner = frame - 1;
        inner->inlined = !frame->address && !gdb_frame_is_signal(frame) && !gdb_frame_is_signal(inner);
        frame->address = inner->inlined ? inner->address : frame->address;
    }
}

/* eu-stack repeats the address, as recursion does too; but then the innermost function comes again. */
static void mark_inlined_by_eu_stack(FrameList *frames)
{
    for (size_t i = 1, first = 0; i < frames->count; i++) {
        Frame *frame = &frames->items[i], *inner = frame - 1;
        const char *innermost = frames->items[first].function;
        inner->inlined =
            frame->address == inner->address && frame->function && innermost && !text_equal(frame->function, innermost);
        first = inner->inlined ? first : i;
    }
}

static void end_frame(Reading *reading, const char *place)
{
    SavedThread *thread = reading->open;
    if (reading->lines > 0)
        *VECTOR_ADD(&thread->stack.frames) = thread->form == FORM_EU_STACK
                                                 ? eu_stack_frame_read(reading->buffer, place)
                                                 : gdb_frame_read(reading->buffer, &thread->lock);
    reading->lines = 0;
}

static void end_stack(Reading *reading, StackEnd end)
{
    SavedThread *thread = reading->open;
    if (!thread)
        return;
    end_frame(reading, "");
    thread->stack.end = thread->stack.frames.count > 0 ? end : STACK_CUT;
    (thread->form == FORM_EU_STACK ? mark_inlined_by_eu_stack : mark_inlined_by_gdb)(&thread->stack.frames);
    reading->open = NULL;
}

/* Probes */

static void drop_probe(Reading *reading)
{
    VECTOR_EACH (thread, &reading->threads) {
        call_stack_deinit(&thread->stack);
        free(thread->name);
        free(thread->lock.name);
    }
    reading->threads.count = reading->size = 0;
    index_deinit(&reading->tids);
    reading->tids = (Index){0};
}

static void end_probe(Reading *reading, uint64_t time)
{
    const GdbTextSink *sink = reading->sink;
    end_stack(reading, STACK_WHOLE);
    if (reading->threads.count > 0)
        sink->probe(sink->context, time);
    VECTOR_EACH (thread, &reading->threads) {
        sink->thread(sink->context, thread->tid, thread->name, thread->stack, thread->lock.address, thread->lock.name);
        reading->stacks += thread->stack.present;
        thread->stack = (CallStack){0};
    }
    drop_probe(reading);
}

/* On opening a core gdb shows one frame, and people type `bt` before they ask for all threads. Neither is a probe. */
static bool holds_only_preamble(const Reading *reading, Form next)
{
    const SavedThread *first = reading->threads.items;
    return reading->threads.count > 0 && first->form == FORM_BARE &&
           (next != FORM_BARE || first->stack.frames.count == 1);
}

static void begin_stack(Reading *reading, SavedThread thread)
{
    end_stack(reading, STACK_WHOLE);
    if (holds_only_preamble(reading, thread.form))
        drop_probe(reading);
    if (index_find(&reading->tids, (uint64_t)thread.tid) != NOT_INDEXED)
        end_probe(reading, reading->time);
    index_intern(&reading->tids, (uint64_t)thread.tid, 0);
    reading->headed |= thread.form != FORM_BARE;
    reading->size++;
    reading->open = VECTOR_ADD(&reading->threads);
    *reading->open = thread;
}

/* Lines. Each `read_` function is tried at every word that may follow a log's prefix. */

/* Thread 2 (Thread 0x7f5c (LWP 415) "worker"):    Thread 1 (process 412):    Thread 2 (Thread 412.415): */
static bool read_gdb_heading(Reading *reading, const char *at)
{
    uint64_t number, id;
    at = scan_decimal(text_after_any_case(at, "Thread "), &number);
    at = scan_text(at, ".") ? scan_decimal(at + 1, &number) : at;
    if (!(at = scan_text(at, " (")) || !text_equal(at + strlen(at) - 2, "):"))
        return false;
    const char *open = strchr(at, '"'), *close = strrchr(at, '"');
    AUTO_FREE char *ids = copy_text_prefix(at, strcspn(at, "\""));
    const char *lwp = strcasestr(ids, "LWP "), *process = text_after_any_case(ids, "process ");
    bool has_id = scan_decimal(lwp ? lwp + strlen("LWP ") : process ? process : scan_past(ids, "."), &id);
    char *name = open < close ? copy_text_prefix(open + 1, (size_t)(close - open - 1)) : NULL;
    begin_stack(reading, (SavedThread){.form = FORM_GDB, .tid = as_id(has_id ? id : number), .name = name});
    return true;
}

static bool read_eu_stack_heading(Reading *reading, const char *at)
{
    uint64_t id;
    if (!scan_is_done(scan_text(scan_decimal(text_after_any_case(at, "TID "), &id), ":")))
        return false;
    begin_stack(reading, (SavedThread){.form = FORM_EU_STACK, .tid = as_id(id)});
    return true;
}

/* "TS SECONDS.NANOSECONDS"; some versions of pt-pmp have the two the other way round. */
static bool read_time(Reading *reading, const char *at)
{
    uint64_t left, right, time;
    const char *start = text_after_any_case(at, "TS "), *middle = scan_text(scan_decimal(start, &left), ".");
    const char *end = scan_decimal(middle, &right);
    bool swapped = end && middle - start == NANOSECOND_DIGITS + 1 && end - middle > NANOSECOND_DIGITS;
    if (!end || (!swapped && end - middle != NANOSECOND_DIGITS) ||
        __builtin_mul_overflow(swapped ? right : left, SECOND, &time) ||
        __builtin_add_overflow(time, swapped ? left : right, &time))
        return false;
    bool leads = reading->time || (reading->stacks == 0 && reading->threads.count == 0);
    end_probe(reading, leads ? reading->time : time);
    reading->time = leads ? time : 0;
    return true;
}

static bool read_cut(Reading *reading, const char *at)
{
    static const char *const marks[] = {"Backtrace stopped:", "(More stack frames follow",
                                        "eu-stack: ", "Cannot access memory at"};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (text_after_any_case(at, marks[i])) {
            end_stack(reading, STACK_CUT);
            return true;
        }
    }
    return false;
}

static bool read_frame(Reading *reading, const char *line, const char *at)
{
    uint64_t number;
    const char *text = scan_blanks(scan_text(scan_decimal(scan_text(at, "#"), &number), " "));
    if (!text || !*text)
        return false;
    end_frame(reading, "");
    size_t expected = reading->open ? reading->open->stack.frames.count : 0;
    if (number != expected || number == MAX_SAVED_DEPTH)
        end_stack(reading, number >= expected ? STACK_CUT : STACK_WHOLE);
    if (!reading->open && number == 0 && !reading->headed)
        begin_stack(reading, (SavedThread){.form = FORM_BARE});
    if (!reading->open)
        return true;
    free(reading->key);
    reading->prefix_length = (size_t)(at - line);
    reading->key = at == scan_blanks(line) ? NULL : prefix_key(line, reading->prefix_length);
    reading->frame = WRITER_OVER(reading->buffer);
    writer_text(&reading->frame, text);
    reading->open->stack.present = true;
    reading->lines = 1;
    reading->size++;
    return true;
}

static const char *skip_prefix(const Reading *reading, const char *line)
{
    const char *text = reading->key ? prefix_skip(line, reading->key) : scan_blanks(line);
    return text ? text : scan_blanks(line + strnlen(line, reading->prefix_length)); /* as when lines are numbered */
}

/* gdb indents what it wraps; a terminal breaks lines anywhere. */
static void continue_frame(Reading *reading, const char *line)
{
    const char *text = skip_prefix(reading, line);
    if (!*text)
        return;
    bool apart = text != line;
    if (reading->open->form == FORM_EU_STACK) {
        end_frame(reading, apart ? text : "");
    } else if (reading->lines < MAX_FRAME_LINES && gdb_frame_continues(reading->buffer, text)) {
        writer_text(&reading->frame, apart ? " " : "");
        writer_text(&reading->frame, text);
        reading->lines++;
    } else {
        end_frame(reading, "");
    }
}

/* Takes out colours and the like, ESC [ PARAMETERS LETTER, and makes spaces of tabs and of a web page's blanks. */
static void make_plain(char *line)
{
    char *out = line += strcspn(line, "\033\t" NO_BREAK_SPACE);
    while (*line) {
        if (line[0] == '\033' && line[1] == '[') {
            line += 2 + strspn(line + 2, "0123456789;:?");
            line += *line != '\0';
        } else if (*line == '\t' || text_after(line, NO_BREAK_SPACE)) {
            line += *line == '\t' ? 1 : strlen(NO_BREAK_SPACE);
            *out++ = ' ';
        } else {
            *out++ = *line++;
        }
    }
    *out = '\0';
}

/* What comes after the pager's prompt is the answer to it, or the next line of text. Returns whether the prompt has
 * broken a line in two. */
static bool remove_prompt(Reading *reading, char *line)
{
    char *start = strcasestr(line, "--Type <ret"), *end = start ? strstr(start + 2, "--") : NULL;
    if (!end)
        return false;
    start -= start > line && start[-1] == '-';
    end += strspn(end, "-");
    bool answered = *end && scan_is_done(end + 1);
    if (answered && ascii_lower(*end) == 'q')
        end_stack(reading, STACK_CUT);
    memmove(start, end + answered, strlen(end + answered) + 1);
    return !*start && *skip_prefix(reading, line);
}

/* It ends before any value of a variable or an argument, since those may look like anything. */
static const char *prefix_limit(const char *line)
{
    static const char *const values[] = {" = ", " \"", "=<"};
    size_t length = strnlen(line, MAX_PREFIX_BYTES);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        const char *value = memmem(line, length, values[i], strlen(values[i]));
        length = value ? (size_t)(value - line) : length;
    }
    return line + length;
}

static const char *next_word(const char *at)
{
    at += strcspn(at, " :]|>");
    return scan_blanks(at + (*at != '\0'));
}

static void read_line(Reading *reading, char *line)
{
    const char *at = trim(line);
    for (const char *limit = prefix_limit(at); at < limit; at = next_word(at))
        if (read_frame(reading, line, at) || read_gdb_heading(reading, at) || read_eu_stack_heading(reading, at) ||
            read_time(reading, at) || read_cut(reading, at))
            return;
    if (reading->lines > 0)
        continue_frame(reading, line);
}

static void read_paged_line(Reading *reading, const Line *raw)
{
    char *line = raw->text;
    make_plain(line);
    if (!*line && raw->length > 0 && text_equal(raw->ending, "\r"))
        return; /* readline, putting the terminal back after a prompt */
    AUTO_FREE char *joined = reading->broken ? format_text("%s%s", reading->broken, line) : NULL;
    line = joined ? joined : line;
    free(reading->broken);
    reading->broken = remove_prompt(reading, line) && strlen(line) < MAX_FRAME_BYTES ? copy_text(line) : NULL;
    if (!reading->broken)
        read_line(reading, line);
}

static Error *read_lines(Reading *reading, LineReader *lines)
{
    const char *name = line_reader_name(lines);
    size_t last_number = 0;
    for (Line line; line_reader_next(lines, &line); last_number = line.number) {
        if (line.number != last_number)
            read_paged_line(reading, &line);
        if (reading->size > MAX_SAVED_PROBE_FRAMES)
            return error_create(0, "cannot read %s: the sample at line %zu has more than %d frames", name, line.number,
                                MAX_SAVED_PROBE_FRAMES);
    }
    bool torn = reading->lines > 0 && reading->open->form != FORM_EU_STACK && gdb_frame_continues(reading->buffer, "");
    end_stack(reading, torn || reading->broken ? STACK_CUT : STACK_WHOLE);
    end_probe(reading, reading->time);
    Error *error = line_reader_error(lines);
    if (error || reading->stacks > 0)
        return error;
    return error_create(0, "%s holds no stacks; save them with: gdb -batch -p PID -ex 'thread apply all bt'", name);
}

Error *gdb_text_read(LineReader *lines, const GdbTextSink *sink)
{
    AUTO_FREE Reading *reading = NEW(Reading);
    reading->sink = sink;
    Error *error = read_lines(reading, lines);
    drop_probe(reading);
    free(reading->threads.items);
    free(reading->key);
    free(reading->broken);
    return error;
}
