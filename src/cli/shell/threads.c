/* The commands about threads and their frames. */
#include "cli/shell/shell.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/shell/line.h"
#include "cli/shell/loop.h"
#include "cli/shell/values.h"
#include "dotnet/exceptions.h"
#include "dotnet/thread_facts.h"
#include "stacks/stacks.h"
#include "waits/managed.h"

static char *title_of(const Subject *subject, const SubjectThread *thread)
{
    return format_text("thread %td, ID %d%s%s%s", thread - subject->threads.items, thread->thread.tid,
                       thread->name[0] ? " \"" : "", thread->name, thread->name[0] ? "\"" : "");
}

static void write_identity(Shell *shell, const SubjectThread *thread)
{
    sheet_field(&shell->sheet, "index", NULL, NUMBER(thread - shell->subject.threads.items));
    sheet_field(&shell->sheet, "tid", NULL, NUMBER(thread->thread.tid));
    sheet_field(&shell->sheet, "name", NULL, TEXT(thread->name[0] ? thread->name : NULL));
}

/* What it waits for, in the same words whether it is alive or in a core. */
static char *activity_of(Subject *subject, ManagedWaits *waits, SubjectThread *thread)
{
    Wait wait = wait_identify(&subject->scene, 0, &thread->thread.call, subject_stack(subject, thread));
    ManagedWait managed = managed_wait_behind(waits, subject, thread, &wait);
    if (managed.kind)
        return managed.object ? format_text("%s 0x%lx", wait_kind_phrase(managed.kind), managed.object)
                              : copy_text("join");
    AUTO_FREE char *variable = wait_variable(&subject->scene, &wait);
    if (wait.address)
        return variable ? format_text("%s %s", wait_kind_phrase(wait.kind), variable)
                        : format_text("%s 0x%lx", wait_kind_phrase(wait.kind), wait.address);
    return wait.kind == WAIT_JOIN ? copy_text("join") : wait.call.number >= 0 ? call_name(&wait.call) : NULL;
}

enum { NATIVE_CELLS = 8, MANAGED_CELLS = 7 };

#define NATIVE_COLUMNS                                                                           \
    {NULL, "", 1}, {"index", "#", 4}, {NULL, "TID", 7}, {"tid", NULL, 0}, {"name", "Name", -15}, \
        {"state", "State", -8}, {"waits", "Waits in", -33},                                      \
    {                                                                                            \
        "current", NULL, 0                                                                       \
    }

static const Column native_columns[] = {NATIVE_COLUMNS, {"function", "Function", 0}, {0}};
static const Column managed_columns[] = {NATIVE_COLUMNS,
                                         {"managed_id", ".NET", 4},
                                         {"gc_mode", "GC Mode", -11},
                                         {"locks", "Locks", 5},
                                         {"managed_state", NULL, 0},
                                         {"role", NULL, 0},
                                         {"exception", NULL, 0},
                                         {NULL, "Role or exception", -17},
                                         {"function", "Function", 0},
                                         {0}};

static void fill_managed_cells(Cell *cells, const Subject *subject, ThreadRoster *roster, const ManagedThread *thread)
{
    ManagedType *thrown = thread_exception(roster->runtime, thread).type;
    const char *role = managed_thread_role(roster, thread),
               *exception = thrown ? type_name(roster->runtime, thrown) : NULL;
    const Cell managed[MANAGED_CELLS] = {NUMBER(thread->data.managed_id),
                                         TEXT(managed_thread_mode(thread)),
                                         subject->is_still ? NUMBER(managed_thread_locks(roster, thread)) : UNKNOWN,
                                         NUMBER(thread->data.state),
                                         TEXT(role),
                                         TEXT(exception),
                                         TEXT(exception ? exception : role)};
    memcpy(cells, managed, sizeof managed);
}

static void write_row(Shell *shell, ManagedWaits *waits, ThreadRoster *roster, SubjectThread *thread)
{
    Subject *subject = &shell->subject;
    CLEANUP(call_stack_deinit) CallStack stack = subject_named_stack(subject, thread);
    bool is_current = shell->tid ? thread->thread.tid == shell->tid : thread == subject->threads.items, is_innermost;
    const Frame *frame = stack_telling_frame(&stack, &is_innermost);
    const ManagedThread *managed = managed_thread_of(&roster->threads, thread->inner_tid);
    AUTO_FREE char *activity = activity_of(subject, waits, thread), *tid = format_text("%d", thread->thread.tid),
                   *name = managed ? managed_thread_name(roster, managed) : NULL;
    Cell cells[NATIVE_CELLS + MANAGED_CELLS + 1] = {TEXT(is_current ? "*" : ""),
                                                    NUMBER(thread - subject->threads.items),
                                                    TEXT(tid),
                                                    NUMBER(thread->thread.tid),
                                                    TEXT(name              ? name
                                                         : thread->name[0] ? thread->name
                                                                           : NULL),
                                                    TEXT(thread_state_name(thread->state)),
                                                    TEXT(activity),
                                                    is_current ? FLAG(true) : UNKNOWN};
    if (managed)
        fill_managed_cells(cells + NATIVE_CELLS, subject, roster, managed);
    cells[NATIVE_CELLS + (roster->runtime ? MANAGED_CELLS : 0)] = TEXT(frame ? frame->function : NULL);
    sheet_row(&shell->sheet, cells);
}

static Error *list_threads(Shell *shell, const Request *request)
{
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (error)
        return error;
    CLEANUP(managed_waits_deinit) ManagedWaits waits = managed_waits_of(&shell->subject);
    CLEANUP(thread_roster_deinit)
    ThreadRoster roster = waits.runtime ? thread_roster_take(waits.runtime) : (ThreadRoster){0};
    sheet_table(&shell->sheet, "threads", waits.runtime ? managed_columns : native_columns);
    VECTOR_EACH (thread, &shell->subject.threads)
        write_row(shell, &waits, &roster, thread);
    sheet_end(&shell->sheet);
    return NULL;
}

Error *shell_find_thread(const Subject *subject, const char *word, bool by_id, SubjectThread **found)
{
    uint64_t number = UINT64_MAX;
    const char *end = text_after(word, "0x") ? text_number(word + 2, 16, &number) : text_number(word, 10, &number);
    bool is_number = end && !*end && number <= INT32_MAX;
    *found = !is_number                                  ? NULL
             : !by_id && number < subject->threads.count ? &subject->threads.items[number]
                                                         : subject_thread(subject, (int)number);
    VECTOR_EACH (thread, &subject->threads)
        *found = !*found && !is_number && text_equal(thread->name, word) ? thread : *found;
    return *found ? NULL : error_create(0, "there is no thread %s; 'threads' lists them", word);
}

static void write_frame(Shell *shell, const CallStack *stack)
{
    if (shell->frame >= stack->frames.count)
        return;
    const Frame *frame = &stack->frames.items[shell->frame];
    Sheet *sheet = &shell->sheet;
    AUTO_FREE char *place = frame->file     ? format_text("%s:%u", frame->file, frame->line)
                            : frame->module ? format_text("%s+0x%lx", frame->module, frame->offset)
                                            : format_text("0x%lx", frame->address);
    sheet_line(sheet, "#%zu %s  %s%s", shell->frame, frame->function ? frame->function : "??", place,
               frame->inlined ? " (inlined)" : "");
    sheet_field(sheet, "frame", NULL, NUMBER(shell->frame));
    sheet_field(sheet, "function", NULL, TEXT(frame->function));
    sheet_field(sheet, "file", NULL, TEXT(frame->file));
    sheet_field(sheet, "line", NULL, frame->line ? NUMBER(frame->line) : UNKNOWN);
    sheet_field(sheet, "source", "", TEXT(frame->source));
}

static const Option thread_options[] = {
    {"tid", NULL, "N is a thread's ID, even if the list has such a number", OPTION_FLAG, .offset = 0}, {0}};

static Error *choose_thread(Shell *shell, const Request *request)
{
    Request rest;
    SubjectThread *thread;
    bool by_id = false;
    Error *error = request_parse(request, &by_id, 0, 1, &rest);
    if (error || (error = rest.count ? shell_find_thread(&shell->subject, rest.words[0], by_id, &thread)
                                     : shell_thread(shell, &thread)))
        return error;
    shell->tid = thread->thread.tid;
    shell->frame = rest.count ? 0 : shell->frame;
    AUTO_FREE char *title = title_of(&shell->subject, thread);
    sheet_line(&shell->sheet, "%s", title);
    write_identity(shell, thread);
    return NULL;
}

static Error *backtrace(Shell *shell, const Request *request)
{
    SubjectThread *thread;
    Request rest;
    uint64_t most = UINT64_MAX;
    Error *error = request_parse(request, NULL, 0, 1, &rest);
    if (error || (rest.count && (error = request_number(request, rest.words[0], &most))) ||
        (error = shell_thread(shell, &thread)))
        return error;
    CLEANUP(call_stack_deinit) CallStack stack = subject_named_stack(&shell->subject, thread);
    CallStack shown = stack;
    shown.frames.count = min_u64(most, stack.frames.count);
    shown.end = most < stack.frames.count ? STACK_WHOLE : stack.end;
    if (shell->sheet.depth == 0) /* `each` has told it already */
        sheet_field(&shell->sheet, "tid", NULL, NUMBER(thread->thread.tid));
    sheet_stack(&shell->sheet, "frames", NULL, &shown);
    if (most < stack.frames.count)
        sheet_field(&shell->sheet, "omitted", "  more frames", NUMBER(stack.frames.count - most));
    return NULL;
}

/* `direction` is 0 to go to the frame that is named. */
static Error *move_frame(Shell *shell, const Request *request, int direction)
{
    SubjectThread *thread;
    Request rest;
    uint64_t number = direction ? 1 : shell->frame;
    Error *error = request_parse(request, NULL, 0, 1, &rest);
    if (error || (rest.count && (error = request_number(request, rest.words[0], &number))) ||
        (error = shell_thread(shell, &thread)))
        return error;
    number = direction ? shell->frame + (uint64_t)direction * number : number;
    CLEANUP(call_stack_deinit) CallStack stack = subject_named_stack(&shell->subject, thread);
    if (number >= stack.frames.count)
        return error_create(0, "there is no frame %ld: thread %d has %zu", number, thread->thread.tid,
                            stack.frames.count);
    shell->frame = number;
    write_frame(shell, &stack);
    return NULL;
}

static Error *choose_frame(Shell *shell, const Request *request)
{
    return move_frame(shell, request, 0);
}

static Error *go_up(Shell *shell, const Request *request)
{
    return move_frame(shell, request, 1);
}

static Error *go_down(Shell *shell, const Request *request)
{
    return move_frame(shell, request, -1);
}

void shell_write_registers(Shell *shell, const Registers *registers)
{
    static const Column columns[] = {{"name", "", -4}, {"value", "", 16}, {"meaning", "", 0}, {0}};
    sheet_table(&shell->sheet, "registers", columns);
    for (unsigned i = 0; i < REGISTER_COUNT; i++) {
        bool is_known = register_known(registers, i);
        AUTO_FREE char *meaning =
            is_known ? shell_describe(shell, NULL, registers->values[i]) : copy_text("not known in this frame");
        SHEET_ROW(&shell->sheet, TEXT(register_names[i]), is_known ? ADDRESS(registers->values[i]) : UNKNOWN,
                  TEXT(meaning));
    }
    sheet_end(&shell->sheet);
}

static Error *list_registers(Shell *shell, const Request *request)
{
    FrameState state;
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (!error && !(error = shell_frame(shell, &state)))
        shell_write_registers(shell, &state.registers);
    return error;
}

typedef struct {
    Shell *shell;
    const char *which;
    Request request;
} Round;

static Error *run_on(Round *round, const SubjectThread *thread)
{
    Shell *shell = round->shell;
    AUTO_FREE char *title = title_of(&shell->subject, thread);
    size_t depth = shell->sheet.depth;
    shell->tid = thread->thread.tid;
    shell->frame = 0;
    sheet_object(&shell->sheet, NULL, title);
    write_identity(shell, thread);
    Error *error = round->request.command->run(shell, &round->request);
    while (shell->sheet.depth > depth + 1)
        sheet_end(&shell->sheet);
    sheet_field(&shell->sheet, "error", "error", TEXT(error ? error->message : NULL));
    sheet_end(&shell->sheet);
    return error;
}

/* It fails only if the command does for every thread: a variable may be in scope for some. */
static Error *run_round(Subject *subject, void *context)
{
    Round *round = context;
    Shell *shell = round->shell;
    SubjectThread *only = NULL;
    Error *error = text_equal(round->which, "*") ? NULL : shell_find_thread(subject, round->which, false, &only);
    if (error)
        return error;
    int tid = shell->tid;
    size_t frame = shell->frame;
    bool has_worked = false;
    subject->keepers++; /* or the first might let it go */
    sheet_list(&shell->sheet, "threads", NULL);
    for (size_t i = 0; i < subject->threads.count && !sheet_is_abandoned(&shell->sheet); i++) {
        if (only && only != &subject->threads.items[i])
            continue;
        error_destroy(error);
        has_worked |= !(error = run_on(round, &subject->threads.items[i]));
    }
    sheet_end(&shell->sheet);
    subject->keepers--;
    shell->tid = tid;
    shell->frame = frame;
    if (has_worked)
        error_destroy(error);
    return has_worked ? NULL : error;
}

static Error *for_each(Shell *shell, const Request *request)
{
    if (request->count < 2)
        return request_misused(request, "give the threads and a command");
    AUTO_FREE void *storage = NULL;
    Round round = {shell, request->words[0], {0}};
    Error *error = shell_parse(request_after_first_word(request), &round.request, &storage);
    if (error || (round.request.command->need == NEEDS_NOTHING && !shell_is_about_values(round.request.command)))
        return error ? error : request_misused(request, "that command is about no thread");
    bool needs_stillness = round.request.command->need >= NEEDS_STILLNESS ||
                           round.request.command->need == NEEDS_NOTHING || strchr(request->text, '$');
    return shell_prepare(shell, needs_stillness ? NEEDS_STILLNESS : NEEDS_THREADS, run_round, &round);
}

const ShellCommand thread_commands[] = {
    {"threads ~", "", "list the threads, with what each waits in", "threads", NEEDS_THREADS, list_threads, NULL},
    {"thread setthread", "[N|ID|NAME]", "choose the current thread; also ~Ns", "thread 0", NEEDS_THREADS, choose_thread,
     thread_options},
    {"each", "*|N COMMAND", "run a command on all threads, or on one; also ~*e COMMAND and ~Ne COMMAND", "~*e bt",
     NEEDS_NOTHING, for_each, NULL},
    {"bt k backtrace where", "[COUNT]", "show the current thread's stack", "bt 5", NEEDS_THREADS, backtrace, NULL},
    {"frame f", "[N]", "choose the current frame", "frame 1", NEEDS_THREADS, choose_frame, NULL},
    {"up", "[COUNT]", "go to its caller", "up", NEEDS_THREADS, go_up, NULL},
    {"down", "[COUNT]", "go to the frame that it has called", "down", NEEDS_THREADS, go_down, NULL},
    {"registers r", "", "show the registers of the current frame", "registers", NEEDS_STILLNESS, list_registers, NULL},
    {0},
};
