/* The commands that say what a process is to stop for. */
#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "base/text.h"
#include "cli/shell/steer/run.h"
#include "code/body.h"
#include "code/function.h"

enum { SHOWN_PLACES = 10 };

static const Option break_options[] = {
    {"pending", NULL, "accept a name or line that only a library which is loaded later will have", OPTION_FLAG,
     .offset = 0},
    {0},
};

static void write_place(Shell *shell, const BreakPlace *place)
{
    Subject *subject = &shell->subject;
    const RecordModule *module = scene_module_at(&subject->scene, place->address);
    CLEANUP(frames_deinit) FrameList frames = {0};
    CLEANUP(function_deinit) Function method = {0};
    if (module)
        image_describe(symbolizer_image(subject->symbolizer, module, subject->scene.view),
                       place->address - module->bias, &frames, NULL);
    else
        error_destroy(function_at(subject, place->address, &method));
    const Frame *frame = frames.count ? frames.items : &(Frame){.function = method.name};
    const char *host = place->is_inlined && frames.count ? frames.items[frames.count - 1].function : NULL;
    AUTO_FREE char *where = frame->file ? format_text("%s:%u", path_basename(frame->file), frame->line)
                                        : copy_text(module ? path_basename(module->path) : method.tier);
    AUTO_FREE char *remark = host ? format_text("(inlined into %s)", host) : NULL;
    SHEET_ROW(&shell->sheet, UNKNOWN, ADDRESS(place->address), TEXT(frame->function), TEXT(where), TEXT(remark),
              TEXT(frame->file), frame->file ? NUMBER(frame->line) : UNKNOWN, place->is_inlined ? FLAG(true) : UNKNOWN);
}

static const char *state_of(const Breakpoint *breakpoint)
{
    return breakpoint->kind > BREAK_METHOD || breakpoint->places.count ? ""
           : breakpoint->methods.count                                 ? "; it waits for the method to get code"
                                                                       : "; it waits for a module that has it";
}

static void write_breakpoint(Shell *shell, const Breakpoint *breakpoint)
{
    static const Column columns[] = {{NULL, "", 1},     {"address", "", 16},  {"function", "", 0},
                                     {NULL, "", 0},     {NULL, "", 0},        {"file", NULL, 0},
                                     {"line", NULL, 0}, {"inlined", NULL, 0}, {0}};
    Sheet *sheet = &shell->sheet;
    AUTO_FREE char *hits = breakpoint->hits
                               ? format_text(", hit %lu time%s", breakpoint->hits, breakpoint->hits == 1 ? "" : "s")
                               : copy_text("");
    sheet_line(sheet, "breakpoint %u: %s %s%s%s", breakpoint->number, break_kind_names[breakpoint->kind],
               breakpoint->text, hits, state_of(breakpoint));
    sheet_field(sheet, "breakpoint", NULL, NUMBER(breakpoint->number));
    sheet_field(sheet, "kind", NULL, TEXT(break_kind_names[breakpoint->kind]));
    sheet_field(sheet, "what", NULL, TEXT(breakpoint->text));
    sheet_field(sheet, "hits", NULL, NUMBER(breakpoint->hits));
    sheet_table(sheet, "places", columns);
    for (size_t i = 0; i < min_u64(breakpoint->places.count, SHOWN_PLACES); i++)
        write_place(shell, &breakpoint->places.items[i]);
    sheet_end(sheet);
    if (breakpoint->places.count > SHOWN_PLACES)
        sheet_field(sheet, "omitted", "  more places", NUMBER(breakpoint->places.count - SHOWN_PLACES));
}

static Error *add(Shell *shell, Breakpoint *breakpoint)
{
    if (progress_is_cancelled())
        return progress_error();
    write_breakpoint(shell, breakpoints_add(&shell_helm(shell)->steering.breakpoints, breakpoint));
    if (!shell->subject.is_pinned)
        text_list_add_once(&shell->subject.notes, copy_text("the process runs on unwatched until you say 'continue'"));
    return NULL;
}

/* Once its program has ended, the shell still knows the modules that it had. */
static Error *look_at_process(Shell *shell)
{
    if (!target_is_live(shell->subject.target))
        return error_create(0, "only a live process can have breakpoints");
    return shell_helm(shell)->has_ended && shell->helm->program ? NULL : subject_refresh(&shell->subject);
}

static Error *write_breakpoints(Shell *shell)
{
    const Breakpoints *breakpoints = &shell_helm(shell)->steering.breakpoints;
    sheet_list(&shell->sheet, "breakpoints", NULL);
    VECTOR_EACH (breakpoint, &breakpoints->all) {
        sheet_object(&shell->sheet, NULL, NULL);
        write_breakpoint(shell, breakpoint);
        sheet_end(&shell->sheet);
    }
    sheet_end(&shell->sheet);
    if (breakpoints->all.count == 0)
        sheet_line(&shell->sheet, "there are no breakpoints");
    return NULL;
}

static Error *list_breakpoints(Shell *shell, const Request *request)
{
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    return error ? error : write_breakpoints(shell);
}

static Error *locate_held(Subject *subject, void *breakpoint)
{
    breakpoint_locate(breakpoint, subject);
    return NULL;
}

static Error *break_at_method(Shell *shell, const char *module, const char *name)
{
    Subject *subject = &shell->subject;
    CLEANUP(breakpoint_deinit) Breakpoint breakpoint = {BREAK_METHOD, copy_text(name), .file = copy_text(module)};
    Error *error =
        subject->scene.runtime && !shell->helm->has_ended ? subject_hold(subject, locate_held, &breakpoint) : NULL;
    if (error || (subject->scene.runtime && subject->scene.runtime->refusal && !shell->helm->program))
        return error ? error : runtime_ready(subject->scene.runtime);
    if (!subject->scene.runtime && !shell->helm->program)
        return runtime_ready(NULL);
    if (breakpoint.methods.count > 0)
        text_list_add_once(&subject->notes, copy_text("calls that the JIT has inlined do not stop, nor does code for a "
                                                      "generic method that was compiled before now"));
    return add(shell, &breakpoint);
}

static Error *break_at_named_method(Shell *shell, const Request *request, const char *module, const char *name)
{
    const char *mark = strchr(name, '!');
    AUTO_FREE char *own_module = mark ? copy_text_prefix(name, (size_t)(mark - name)) : NULL;
    if (!strchr(mark ? mark : name, '.') || strpbrk(name, "(:"))
        return request_misused(request, "give a method with its type and without parameters, such as Shop.Order.Total");
    return break_at_method(shell, mark ? own_module : module, mark ? mark + 1 : name);
}

static Error *break_at_managed(Shell *shell, const Request *request)
{
    Request rest;
    Error *error = request_parse(request, NULL, 1, 2, &rest);
    if (error || (error = look_at_process(shell)))
        return error;
    return break_at_named_method(shell, request, rest.count == 2 ? rest.words[0] : NULL, rest.words[rest.count - 1]);
}

/* A trap within an instruction would change it. */
static Error *check_boundary(Subject *subject, Address address)
{
    CLEANUP(function_deinit) Function function = {0};
    CLEANUP(body_deinit) Body body = {0};
    Error *error = function_at(subject, address, &function);
    if (error || (error = body_read(&body, &subject->scene, &function.ranges)))
        return error;
    return body_find(&body, address) != NOT_INDEXED
               ? NULL
               : error_create(0, "no instruction of %s starts at 0x%lx; 'disassemble' lists them", function.name,
                              address);
}

static Error *break_at_address(Shell *shell, const char *word)
{
    Subject *subject = &shell->subject;
    Address address;
    Error *error = shell_address(shell, word + (*word == '*'), &address);
    if (error || (error = check_boundary(subject, address)))
        return error;
    const RecordModule *module = scene_module_at(&subject->scene, address);
    CLEANUP(breakpoint_deinit)
    Breakpoint breakpoint = {BREAK_ADDRESS, format_text("0x%lx", address), copy_text(module ? module->path : NULL),
                             .value = address - (module ? module->bias : 0)};
    breakpoint_locate(&breakpoint, subject);
    if (!module)
        *VECTOR_ADD(&breakpoint.places) = (BreakPlace){.address = address};
    return add(shell, &breakpoint);
}

static Error *complain_of_place(const Breakpoint *breakpoint)
{
    if (breakpoint->next_line)
        return error_create(0, "%s has no code; the next line that has is %u", breakpoint->text, breakpoint->next_line);
    return error_create(0, "%s '%.200s' is known; for a library that is loaded later, add -pending%s",
                        breakpoint->kind == BREAK_LINE ? "no code from" : "no function", breakpoint->text,
                        breakpoint->kind == BREAK_FUNCTION && strchr(breakpoint->text, '.')
                            ? ", and for a .NET method say 'bpmd'"
                            : "");
}

static bool is_method(Subject *subject, const char *name)
{
    CLEANUP(functions_deinit)
    FunctionList functions = subject->scene.runtime ? functions_named(subject, name) : (FunctionList){0};
    return functions.count > 0 && !scene_module_at(&subject->scene, functions.items->entry);
}

static bool reads_as_address(const char *word)
{
    return strchr("*$(0123456789", *word) != NULL;
}

static Error *break_at(Shell *shell, const Request *request)
{
    Request rest;
    bool is_pending = false;
    Error *error = request_parse(request, &is_pending, 0, 1, &rest);
    if (error || rest.count == 0 || (error = look_at_process(shell)))
        return error ? error : write_breakpoints(shell);
    const char *word = rest.words[0], *colon = strrchr(word, ':');
    uint64_t line = 0;
    const char *end = colon && colon > word ? text_number(colon + 1, 10, &line) : NULL;
    bool is_line = end && !*end && line > 0 && line <= UINT32_MAX;
    if (!is_line && reads_as_address(word))
        return break_at_address(shell, word);
    if (!is_line && is_method(&shell->subject, word))
        return break_at_named_method(shell, request, NULL, word);
    CLEANUP(breakpoint_deinit)
    Breakpoint breakpoint = {is_line ? BREAK_LINE : BREAK_FUNCTION, copy_text(word),
                             is_line ? copy_text_prefix(word, (size_t)(colon - word)) : NULL, .value = line};
    breakpoint_locate(&breakpoint, &shell->subject);
    bool is_known = breakpoint.places.count > 0 || breakpoint.generation == 0;
    return is_known || is_pending ? add(shell, &breakpoint) : complain_of_place(&breakpoint);
}

/* WinDbg calls a bad access "av". */
static uint64_t signal_named(const char *word)
{
    static const Option signal[] = {{"signal", "SIG", "", OPTION_ANY_SIGNAL, .offset = 0}, {0}};
    uint64_t number = 0;
    char ignored[8];
    Writer writer = WRITER_OVER(ignored);
    bool is_signal =
        (text_after_any_case(word, "SIG") || (*word >= '0' && *word <= '9')) &&
        option_parse(&(OptionParser){signal, &number, 0, &writer, NULL}, (char *[]){"--signal", (char *)word, NULL});
    return is_signal ? number : strcasecmp(word, "av") == 0 ? SIGSEGV : 0;
}

static Error *break_on(Shell *shell, const Request *request)
{
    Error *error = request->count ? look_at_process(shell) : request_misused(request, "something is missing");
    if (error)
        return error;
    const char *what = request->count == 1 ? request->words[0] : request->text;
    uint64_t signal = signal_named(what);
    if (!signal &&
        ((text_after(what, "SIG") && !strpbrk(what, "abcdefghijklmnopqrstuvwxyz")) || (*what >= '0' && *what <= '9')))
        return error_create(0, "'%.100s' is no signal that can be stopped at", what);
    CLEANUP(breakpoint_deinit)
    Breakpoint breakpoint = {signal ? BREAK_SIGNAL : BREAK_EXCEPTION, copy_text(what), .value = signal};
    return add(shell, &breakpoint);
}

static Error *delete_breakpoints(Shell *shell, const Request *request)
{
    Request rest;
    Breakpoints *breakpoints = &shell_helm(shell)->steering.breakpoints;
    size_t before = breakpoints->all.count;
    Error *error = request_parse(request, NULL, 0, SIZE_MAX, &rest);
    if (!error && (rest.count == 0 || text_equal(rest.words[0], "*")))
        breakpoints_clear(breakpoints);
    else
        for (size_t i = 0; !error && i < rest.count; i++) {
            uint64_t number;
            if (!(error = request_number(request, rest.words[i], &number)) && !breakpoints_remove(breakpoints, number))
                error = error_create(0, "there is no breakpoint %lu; 'breakpoints' lists them", number);
        }
    sheet_field(&shell->sheet, "deleted", "breakpoints deleted", NUMBER(before - breakpoints->all.count));
    return error;
}

const ShellCommand breakpoint_commands[] = {
    {"break bp b", "[-pending] FUNCTION|FILE:LINE|ADDRESS", "stop there, from the next 'continue' on",
     "break parser.c:111", NEEDS_NOTHING, break_at, break_options},
    {"bpmd", "[MODULE] METHOD", "the same for a .NET method, even one that is not loaded or compiled yet",
     "bpmd Shop.Order.Total", NEEDS_NOTHING, break_at_managed, NULL},
    {"sxe catch", "TYPE|SIGNAL", "stop when such an exception is thrown, or at a signal", "sxe std::runtime_error",
     NEEDS_NOTHING, break_on, NULL},
    {"breakpoints bl", "", "list all of these", "breakpoints", NEEDS_NOTHING, list_breakpoints, NULL},
    {"delete bc", "[N]...", "delete these, or all", "delete 1", NEEDS_NOTHING, delete_breakpoints, NULL},
    {0},
};
