/* The commands about managed frames and their variables. */
#include "cli/shell/dotnet/operands.h"

#include <stdlib.h>

#include "base/text.h"
#include "dotnet/stack_walk.h"
#include "dotnet/value_text.h"

typedef struct {
    bool both;
    bool parameters;
    bool locals;
    bool all;
    bool full;
    bool no_lines;
    bool registers;
} Choices;

#define FIELD(name) .offset = offsetof(Choices, name)

static const Option clrstack_options[] = {
    {"a", NULL, "show each frame's parameters and locals", OPTION_FLAG, FIELD(both)},
    {"p", NULL, "show its parameters", OPTION_FLAG, FIELD(parameters)},
    {"l", NULL, "show its locals", OPTION_FLAG, FIELD(locals)},
    {"all", NULL, "all managed threads", OPTION_FLAG, FIELD(all)},
    {"f", NULL, "also show the native frames, and every frame's module", OPTION_FLAG, FIELD(full)},
    {"n", NULL, "leave out files and lines", OPTION_FLAG, FIELD(no_lines)},
    {"r", NULL, "show the registers that are known in each frame", OPTION_FLAG, FIELD(registers)},
    {0},
};

/* One thread's frames. */
typedef struct {
    Shell *shell;
    Runtime *runtime;
    SubjectThread *thread;
    CallStack stack;
    FrameStates states;
} View;

static View view_of(Shell *shell, Runtime *runtime, SubjectThread *thread)
{
    return (View){shell, runtime, thread, subject_named_stack(&shell->subject, thread),
                  subject_frame_states(&shell->subject, thread)};
}

static void view_deinit(View *view)
{
    call_stack_deinit(&view->stack);
    free(view->states.items);
}

static char *variable_name(const View *view, const Frame *frame, const ManagedVariable *variable)
{
    const Subject *subject = &view->shell->subject;
    char *name = variable->is_argument
                     ? copy_text(variable->name)
                     : symbolizer_local_name(subject->symbolizer, frame, subject->scene.view, variable->index);
    return name ? name : format_text(variable->is_argument ? "A_%u" : "V_%u", variable->index);
}

static void write_variable(const View *view, const Frame *frame, const ManagedVariable *variable)
{
    Sheet *sheet = &view->shell->sheet;
    Place place = variable->place;
    AUTO_FREE char *name = variable_name(view, frame, variable), *value = place_text(view->runtime, place);
    Address object = value && element_is_reference(place.element) ? (Address)place_number(view->runtime, place) : 0;
    AUTO_FREE char *where = place.address ? format_text(" (0x%016lx)", place.address)
                                          : copy_text(place.is_in_register ? " (<CLR reg>)" : "");
    AUTO_FREE char *reference = object ? format_text("0x%016lx ", object) : copy_text("");
    sheet_line(sheet, "        %s%s = %s%s", name, where, reference, value ? value : "<no data>");
    sheet_object(sheet, NULL, NULL);
    sheet_field(sheet, "name", NULL, TEXT(name));
    sheet_field(sheet, "type", NULL, TEXT(variable->type));
    sheet_field(sheet, "address", NULL, place.address ? ADDRESS(place.address) : UNKNOWN);
    sheet_field(sheet, "object", NULL, object ? ADDRESS(object) : UNKNOWN);
    sheet_field(sheet, "value", NULL, TEXT(value));
    sheet_end(sheet);
}

static void write_group(const View *view, const Frame *frame, const ManagedVariables *variables, bool of_arguments)
{
    Sheet *sheet = &view->shell->sheet;
    size_t count = 0;
    sheet_list(sheet, of_arguments ? "parameters" : "locals", NULL);
    VECTOR_EACH (variable, variables) {
        if (variable->is_argument != of_arguments)
            continue;
        if (count++ == 0)
            sheet_line(sheet, "    %s:", of_arguments ? "PARAMETERS" : "LOCALS");
        write_variable(view, frame, variable);
    }
    sheet_end(sheet);
}

static void write_variables(const View *view, size_t number, const Choices *choices)
{
    const Frame *frame = &view->stack.frames.items[number];
    const FrameState *state = &view->states.items[number];
    CLEANUP(managed_variables_deinit) ManagedVariables variables = {0};
    if (!frame->token ||
        !frame_variables(view->runtime, view->thread->inner_tid, &state->registers, state->exact, &variables)) {
        sheet_line(&view->shell->sheet, "    its variables are not known");
        return;
    }
    if (choices->both || choices->parameters)
        write_group(view, frame, &variables, true);
    if (choices->both || choices->locals)
        write_group(view, frame, &variables, false);
}

static char *call_site(const Frame *frame, const Choices *choices)
{
    const char *module = choices->full && frame->module ? path_basename(frame->module) : "";
    AUTO_FREE char *line =
        frame->file && !choices->no_lines ? format_text(" [%s @ %u]", frame->file, frame->line) : copy_text("");
    return frame->function ? format_text("%s%s%s%s", module, *module ? "!" : "", frame->function, line)
           : *module       ? format_text("%s+0x%lx", module, frame->offset)
                           : copy_text("??");
}

static void write_registers(Sheet *sheet, const Registers *registers)
{
    char line[KIB];
    Writer writer = WRITER_OVER(line);
    sheet_object(sheet, "registers", NULL);
    for (unsigned i = 0; register_names[i]; i++) {
        if (!register_known(registers, i))
            continue;
        writer_format(&writer, " %s=%lx", register_names[i], registers->values[i]);
        sheet_field(sheet, register_names[i], NULL, ADDRESS(registers->values[i]));
    }
    sheet_end(sheet);
    sheet_line(sheet, "   %s", line);
}

static void write_frame(const View *view, size_t number, const Choices *choices)
{
    Sheet *sheet = &view->shell->sheet;
    const Frame *frame = &view->stack.frames.items[number];
    Address sp = view->states.items[number].registers.values[REGISTER_SP];
    AUTO_FREE char *site = call_site(frame, choices);
    sheet_line(sheet, "%016lX %016lX %s", sp, frame->address, site);
    sheet_field(sheet, "frame", NULL, NUMBER(number));
    sheet_field(sheet, "sp", NULL, ADDRESS(sp));
    sheet_field(sheet, "address", NULL, ADDRESS(frame->address));
    sheet_field(sheet, "function", NULL, TEXT(frame->function));
    sheet_field(sheet, "file", NULL, TEXT(frame->file));
    sheet_field(sheet, "line", NULL, frame->line ? NUMBER(frame->line) : UNKNOWN);
    sheet_field(sheet, "module", NULL, TEXT(frame->module));
    sheet_field(sheet, "managed", NULL, frame->managed ? FLAG(true) : UNKNOWN);
    if (choices->registers)
        write_registers(sheet, &view->states.items[number].registers);
    if (frame->managed && (choices->both || choices->parameters || choices->locals)) {
        write_variables(view, number, choices);
        sheet_line(sheet, "%s", "");
    }
}

static void write_thread(Shell *shell, Runtime *runtime, SubjectThread *thread, const Choices *choices)
{
    Sheet *sheet = &shell->sheet;
    CLEANUP(view_deinit) View view = view_of(shell, runtime, thread);
    sheet_line(sheet, "OS Thread Id: 0x%x (%td)", (unsigned)thread->thread.tid, thread - shell->subject.threads.items);
    sheet_line(sheet, "%16s %16s Call Site", "Child SP", "IP");
    sheet_field(sheet, "tid", NULL, NUMBER(thread->thread.tid));
    sheet_field(sheet, "name", NULL, TEXT(thread->name[0] ? thread->name : NULL));
    sheet_list(sheet, "frames", NULL);
    for (size_t i = 0; i < view.stack.frames.count && !sheet_is_abandoned(sheet); i++) {
        if (choices->full || view.stack.frames.items[i].managed) {
            sheet_object(sheet, NULL, NULL);
            write_frame(&view, i, choices);
            sheet_end(sheet);
        }
        if (choices->full && view.stack.frames.items[i].gap.frames)
            sheet_line(sheet, "... frames may be missing here");
    }
    sheet_end(sheet);
    sheet_field(sheet, "end", NULL, TEXT(stack_end_names[view.stack.end]));
    if (view.stack.end != STACK_WHOLE)
        sheet_line(sheet, "... %s", view.stack.end == STACK_CUT ? "callers unknown" : "more frames");
}

static void write_all_threads(Shell *shell, Runtime *runtime, const Choices *choices)
{
    ManagedThreads managed = runtime_threads(runtime, NULL);
    sheet_list(&shell->sheet, "threads", NULL);
    VECTOR_EACH (thread, &shell->subject.threads) {
        if (!managed_thread_of(&managed, thread->inner_tid) || sheet_is_abandoned(&shell->sheet))
            continue;
        sheet_object(&shell->sheet, NULL, NULL);
        write_thread(shell, runtime, thread, choices);
        sheet_end(&shell->sheet);
    }
    sheet_end(&shell->sheet);
    free(managed.items);
}

static Error *run_clrstack(Shell *shell, const Request *request)
{
    Choices choices = {0};
    Runtime *runtime;
    SubjectThread *thread;
    Error *error = managed_operands(shell, request, &choices, 0, NULL, &runtime);
    if (error || (!choices.all && (error = shell_thread(shell, &thread))))
        return error;
    if (choices.all)
        write_all_threads(shell, runtime, &choices);
    else
        write_thread(shell, runtime, thread, &choices);
    return NULL;
}

/* From a native frame, it goes outwards to the first managed one. */
static Error *run_mdv(Shell *shell, const Request *request)
{
    Request rest;
    Runtime *runtime;
    SubjectThread *thread;
    uint64_t first = shell->frame;
    Error *error = request_parse(request, NULL, 0, 1, &rest);
    if (error || (rest.count && (error = request_number(request, rest.words[0], &first))) ||
        (error = subject_runtime(&shell->subject, &runtime)) || (error = shell_thread(shell, &thread)))
        return error;
    CLEANUP(view_deinit) View view = view_of(shell, runtime, thread);
    for (size_t i = first; i < view.stack.frames.count; i++) {
        if (view.stack.frames.items[i].managed) {
            write_frame(&view, i, &(Choices){.both = true});
            return NULL;
        }
    }
    return runtime_error(runtime, "thread %d has no managed frame at or after #%lu; 'bt' lists its frames",
                         thread->thread.tid, first);
}

const ShellCommand managed_stack_commands[] = {
    {"clrstack", "[-a] [-p] [-l] [-all] [-f]", "show the current thread's managed frames", "clrstack -a",
     NEEDS_STILLNESS, run_clrstack, clrstack_options},
    {"mdv", "[FRAME]", "show the parameters and locals of a managed frame, numbered as by bt", "mdv", NEEDS_STILLNESS,
     run_mdv, NULL},
    {0},
};
