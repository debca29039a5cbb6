#include "profile/gdb_frame.h"

#include <limits.h>
#include <stdlib.h>

#include "base/scan.h"
#include "symbols/demangle.h"

/* "0x4011d6 in NAME (ARGUMENTS) at FILE:LINE". Pointers are NULL from where the text stops short. */
typedef struct {
    Address address;
    const char *name;
    const char *arguments; /* at the opening parenthesis */
    const char *place;     /* after the closing one and its blanks */
} Parts;

static const char *scan_word(const char *at, const char *word)
{
    return at ? text_after_any_case(at, word) : NULL;
}

static const char *scan_address(const char *at, Address *address)
{
    return scan_hex(scan_word(at, "0x"), address);
}

static bool is_place(const char *at)
{
    const char *rest = scan_word(at, "at ") ? scan_word(at, "at ") : scan_word(at, "from ");
    return rest && *rest != '=';
}

/* A name can hold lists too, but of types: "(anonymous namespace)::run<void (int)>(char)". */
static bool opens_arguments(const char *at)
{
    const char *closed = scan_blanks(scan_text(scan_optional(at + 1, "..."), ")"));
    size_t word = strcspn(at + 1, " ()<>,=");
    return closed ? !*closed || is_place(closed) : word > 0 && at[1 + word] == '=';
}

static const char *find_arguments(const char *name)
{
    for (const char *at = name; (at = strstr(at, " (")); at++)
        if (opens_arguments(at + 1))
            return at + 1;
    return NULL;
}

/* Steps over a string, a character such as ')', or else one byte. A lone apostrophe is part of some message. */
static const char *skip_token(const char *at)
{
    if (at[0] == '\'' && at[1]) {
        size_t length = at[1] == '\\' && at[2] ? 3 : 2;
        return at + (at[length] == '\'' ? length + 1 : 1);
    }
    if (*at != '"')
        return at + 1;
    for (at++; *at && *at != '"'; at++)
        at += at[0] == '\\' && at[1];
    return *at ? at + 1 : at;
}

static const char *skip_arguments(const char *at)
{
    for (size_t depth = 0; at && *at; at = skip_token(at)) {
        depth += *at == '(';
        if (*at == ')' && --depth == 0)
            return at + 1;
    }
    return NULL;
}

static Parts split(const char *text)
{
    Parts parts = {0};
    const char *name = scan_blanks(scan_word(scan_blanks(scan_address(text, &parts.address)), "in"));
    parts.address = name ? parts.address : 0;
    parts.name = name ? name : text;
    parts.arguments = find_arguments(parts.name);
    parts.place = scan_blanks(skip_arguments(parts.arguments));
    return parts;
}

/* The colon before the number that ends the text, or NULL. */
static const char *find_line(const char *text, uint64_t *line)
{
    const char *colon = strrchr(text, ':');
    return colon && scan_is_done(scan_decimal(colon + 1, line)) && *line <= UINT_MAX ? colon : NULL;
}

bool gdb_frame_continues(const char *text, const char *next)
{
    if (*text == '<')
        return false;
    const char *place = split(text).place;
    uint64_t line;
    if (place && !*place)
        return is_place(next);
    return !place || (scan_word(place, "at") && !find_line(place, &line));
}

static void read_file_and_line(Frame *frame, const char *text)
{
    uint64_t line;
    const char *colon = text ? find_line(text, &line) : NULL;
    if (colon && colon > text) {
        frame->file = copy_text_prefix(text, (size_t)(colon - text));
        frame->line = (unsigned)line;
    }
}

/* gdb adds the parameters' types to some names and not to others, which would count one function as two. */
static void read_function(Frame *frame, const char *name, const char *end)
{
    end = end ? end : name + strlen(name);
    while (end > name && end[-1] == ' ')
        end--;
    AUTO_FREE char *shown = copy_text_prefix(name, (size_t)(end - name));
    if (!*shown || text_equal(shown, "??"))
        return;
    AUTO_FREE char *readable = demangle(shown);
    frame->function = bare_function_name(readable);
}

/* The value of "NAME=VALUE" or "NAME=NAME@entry=VALUE", or NULL. */
static const char *find_argument(Parts parts, const char *name)
{
    for (const char *at = parts.arguments; at < parts.place; at = skip_token(at)) {
        const char *start = *at == '(' || *at == ',' ? scan_blanks(at + 1) : NULL;
        const char *value = scan_word(scan_word(start, name), "=");
        const char *again = scan_word(scan_word(value, name), "@entry=");
        if (value)
            return again ? again : value;
    }
    return NULL;
}

/* "0x4040a0 <cache+32>" */
static bool read_lock(Parts parts, const char *argument, ShownLock *lock)
{
    Address address;
    const char *rest = scan_address(find_argument(parts, argument), &address);
    if (!rest || !address)
        return false;
    const char *name = scan_text(scan_blanks(rest), "<"), *end = name;
    for (size_t depth = 1; end && *end && (depth += (*end == '<') - (*end == '>')) > 0;)
        end++;
    free(lock->name);
    *lock = (ShownLock){address, end && *end ? copy_text_prefix(name, (size_t)(end - name)) : NULL, false};
    return true;
}

static bool is_libc_waiting(const char *function)
{
    static const char *const marks[] = {"futex", "lll_", "pthread_", "sem_wait", "sem_timedwait", "syscall"};
    for (size_t i = 0; function && i < COUNT_OF(marks); i++)
        if (strcasestr(function, marks[i]))
            return true;
    return false;
}

/* A lock in the arguments of the program's own functions may as well be one that it holds, and the mutex given to a
 * condition variable is not waited on. The word that the kernel is given is only a part of the object. */
static void note_lock(Parts parts, const char *function, ShownLock *lock)
{
    static const char *const objects[] = {"cond", "rwlock", "sem", "futex"};
    lock->settled = !parts.place || !is_libc_waiting(function);
    for (size_t i = 0; i < COUNT_OF(objects) && !lock->settled; i++)
        lock->settled = read_lock(parts, objects[i], lock);
    if (!lock->settled && strcasestr(function, "mutex"))
        lock->settled = read_lock(parts, "mutex", lock);
    if (!lock->settled && !lock->address)
        read_lock(parts, "futex_word", lock);
}

Frame gdb_frame_read(const char *text, ShownLock *lock)
{
    Parts parts = split(text);
    Frame frame = {.address = parts.address};
    read_function(&frame, parts.name, parts.arguments);
    read_file_and_line(&frame, scan_blanks(scan_word(parts.place, "at ")));
    frame.module = copy_text(scan_blanks(scan_word(parts.place, "from ")));
    if (!lock->settled)
        note_lock(parts, frame.function, lock);
    return frame;
}

/* "0x4011d6 - 1 NAME - MODULE", where all but the address may be missing. */
Frame eu_stack_frame_read(const char *text, const char *place)
{
    Frame frame = {0};
    const char *rest = scan_optional(scan_address(text, &frame.address), " - 1");
    if (!rest)
        return (Frame){0};
    const char *module = scan_find_last(rest, " - "), *name = scan_blanks(rest);
    read_function(&frame, name, module && module < name ? name : module);
    frame.module = copy_text(scan_text(module, " - "));
    uint64_t number;
    const char *column = find_line(place, &number);
    AUTO_FREE char *before = column ? copy_text_prefix(place, (size_t)(column - place)) : NULL;
    read_file_and_line(&frame, before && find_line(before, &number) ? before : place);
    return frame;
}

bool gdb_frame_is_signal(const Frame *frame)
{
    return scan_word(frame->function, "<signal handler called>");
}
