/* The commands that change a live process. */
#include "cli/shell/shell.h"

#include <stdlib.h>
#include <strings.h>

#include "base/progress.h"
#include "base/text.h"
#include "cli/shell/code/patches.h"
#include "cli/shell/input.h"
#include "cli/shell/values.h"
#include "code/patch/overflow.h"
#include "code/patch/variables.h"
#include "values/portrait.h"

typedef struct {
    Shell *shell;
    const char *text;
    Error *error;
} Setting;

static char *value_text(Evaluator *evaluator, Datum datum)
{
    Portrait portrait = portrait_of(evaluator, datum, (PortraitStyle){0});
    return portrait_text(&portrait, 0);
}

static char *describe_place(const Assignment *assignment, const RegisterHome *home)
{
    const Datum *place = &assignment->place;
    if (place->register_name)
        return describe_register_home(home);
    if (place->bit_size)
        return format_text("%u bit%s at 0x%lx.%u", place->bit_size, place->bit_size == 1 ? "" : "s", place->address,
                           place->bit_offset);
    return format_text("%zu byte%s at 0x%lx", assignment->after.size, assignment->after.size == 1 ? "" : "s",
                       place->address);
}

static void write_assignment(Sheet *sheet, Evaluator *evaluator, const Assignment *assignment, const RegisterHome *home)
{
    AUTO_FREE char *before = value_text(evaluator, assignment->before),
                   *after = value_text(evaluator, assignment->after);
    AUTO_FREE char *place = describe_place(assignment, home);
    Address address = assignment->place.register_name ? home->address : assignment->place.address;
    sheet_line(sheet, "%s: %s -> %s   (%s)", assignment->name, before, after, place);
    sheet_field(sheet, "type", NULL, TEXT(type_text(assignment->place.type)));
    sheet_field(sheet, "address", NULL, address ? ADDRESS(address) : UNKNOWN);
    sheet_field(sheet, "register", NULL, TEXT(assignment->place.register_name));
    sheet_field(sheet, "before", NULL, TEXT(before));
    sheet_field(sheet, "after", NULL, TEXT(after));
    if (assignment->place.register_name && *assignment->name != '$')
        *VECTOR_ADD(&evaluator->subject->notes) =
            format_text("'%s' is in optimized code, which may hold copies of it, or have worked things out from its "
                        "old value",
                        assignment->name);
}

/* Once it is written, the process must not be let go for the question to be asked again. */
static void assign(Evaluator *evaluator, void *context)
{
    Setting *setting = context;
    Subject *subject = evaluator->subject;
    Assignment assignment = assignment_of(evaluator, setting->text);
    if (evaluator->error || !subject->is_still || progress_is_cancelled() || (setting->error = moment_check(subject)))
        return;
    evaluator->may_release = false;
    RegisterHome home = {0};
    if (!(setting->error = variable_write(evaluator, &assignment, &home)))
        write_assignment(&setting->shell->sheet, evaluator, &assignment, &home);
    moment_forget(subject);
}

static Error *run_set(Shell *shell, const Request *request)
{
    const char *after_word = text_after(request->text, "var ");
    Setting setting = {shell, after_word && after_word[0] != '=' ? after_word : request->text, NULL};
    Error *error = *request->text ? moment_check(&shell->subject) : request_misused(request, "something is missing");
    if (error || (error = shell_with_evaluator(shell, assign, &setting)))
        error_destroy(setting.error);
    return error ? error : setting.error;
}

typedef struct {
    bool is_agreed;
    bool is_forced;
    Shell *shell;
    int tid;
} Provocation;

static const Option provoke_options[] = {
    {"yes", NULL, "do not ask first", OPTION_FLAG, 'y', .offset = offsetof(Provocation, is_agreed)},
    {"force", NULL, "map memory even under a seccomp filter", OPTION_FLAG, .offset = offsetof(Provocation, is_forced)},
    {0},
};

static Error *overflow_thread(Subject *subject, void *context)
{
    const Provocation *provocation = context;
    Sheet *sheet = &provocation->shell->sheet;
    SubjectThread *thread = subject_thread(subject, provocation->tid);
    if (!thread)
        return error_create(0, "thread %d has ended", provocation->tid);
    Address pc = thread->thread.registers.values[REGISTER_PC];
    CLEANUP(patch_ledger_deinit) PatchLedger ledger;
    Overflow overflow;
    Error *error = patch_ledger_read(subject, &ledger);
    ledger.is_forced = provocation->is_forced;
    if (error || (error = overflow_provoke(&ledger, thread, &overflow)))
        return error;
    sheet_line(sheet, "thread %d was at 0x%lx; it now runs code at 0x%lx that overflows its stack, which ends at 0x%lx",
               provocation->tid, pc, overflow.code, overflow.bottom);
    sheet_field(sheet, "tid", NULL, NUMBER(provocation->tid));
    sheet_field(sheet, "code", NULL, ADDRESS(overflow.code));
    sheet_field(sheet, "stack_end", NULL, ADDRESS(overflow.bottom));
    return NULL;
}

static Error *ask_first(Shell *shell, const SubjectThread *thread)
{
    if (!input_is_terminal(shell->input))
        return error_create(0, "this will most likely end process %d; add --yes to do it",
                            target_pid(shell->subject.target));
    AUTO_FREE char *question =
        format_text("Overflow the stack of thread %d, which may end the process? [y/N] ", thread->thread.tid);
    AUTO_FREE char *answer = input_next(shell->input, question);
    return answer && (strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0)
               ? NULL
               : error_create(0, "nothing was changed");
}

static Error *run_provoke(Shell *shell, const Request *request)
{
    Provocation provocation = {.shell = shell};
    Request rest;
    SubjectThread *thread;
    Error *error = request_parse(request, &provocation, 1, 2, &rest);
    if (error || (error = moment_check(&shell->subject)))
        return error;
    if (strcasecmp(rest.words[0], "stack-overflow") != 0)
        return request_misused(request, "only a stack overflow can be provoked");
    error = rest.count > 1 ? shell_find_thread(&shell->subject, rest.words[1], false, &thread)
                           : shell_thread(shell, &thread);
    if (error || (!provocation.is_agreed && (error = ask_first(shell, thread))))
        return error;
    provocation.tid = thread->thread.tid;
    return moment_hold(&shell->subject, overflow_thread, &provocation);
}

const ShellCommand change_commands[] = {
    {"patch", "string FUNCTION \"OLD\" \"NEW\" | return FUNCTION [VALUE] | list | undo [N|all]",
     "change a function's literal or result in the running process, and take that back",
     "patch string greet \"Hello\" \"Good morning\"", NEEDS_MAPPINGS, run_patch, patch_options},
    {"set", "EXPRESSION = VALUE", "change a variable, a register or a slot of the stack", "set config->retries = 5",
     NEEDS_NOTHING, run_set, NULL},
    {"provoke", "stack-overflow [THREAD]", "make a thread overflow its stack, to rehearse a crash",
     "provoke stack-overflow 2 --yes", NEEDS_THREADS, run_provoke, provoke_options},
    {0},
};
