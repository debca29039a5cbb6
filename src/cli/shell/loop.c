#include "cli/shell/loop.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "base/lines.h"
#include "base/progress.h"
#include "cli/commands.h"
#include "cli/meter.h"
#include "cli/shell/dotnet/manifest.h"
#include "cli/shell/input.h"
#include "cli/shell/output.h"
#include "cli/shell/steer/run.h"
#include "cli/shell/table.h"

typedef struct {
    Shell *shell;
    FILE *text;
    FILE *json;
    void (*greet)(Shell *shell, FILE *json);
    size_t answered;
    char *waiting; /* a line that is to be tried again once the process is pinned, or no longer */
} Loop;

Error *shell_prepare(Shell *shell, ShellNeed need, SubjectWork *work, void *context)
{
    Subject *subject = &shell->subject;
    if (need >= NEEDS_HEAP)
        return heap_hold(subject, need == NEEDS_HEAP ? HEAP_FOR_LISTING : HEAP_FOR_REFERENCES, work, context);
    if (need == NEEDS_STILLNESS)
        return subject_hold(subject, work, context);
    Error *error = need == NEEDS_THREADS    ? subject_survey(subject)
                   : need == NEEDS_MAPPINGS ? subject_refresh(subject)
                                            : NULL;
    return error ? error : work(subject, context);
}

typedef struct {
    Shell *shell;
    Request request;
} Order;

static Error *carry_out(Subject *subject, void *context)
{
    Order *order = context;
    error_destroy(runtime_take_failure(subject->scene.runtime)); /* it is not this command's */
    Error *error = order->request.command->run(order->shell, &order->request);
    Error *failure = runtime_take_failure(subject->scene.runtime); /* the answer may have gaps, or the error be wrong */
    if (failure)
        error_destroy(error);
    return failure ? failure : error;
}

static Error *perform(Shell *shell, const char *line)
{
    AUTO_FREE void *storage = NULL;
    Order order = {.shell = shell};
    Error *error = shell_parse(line, &order.request, &storage);
    if (!error && !(error = shell_check_target(shell, order.request.command)))
        error = shell_prepare(shell, order.request.command->need, carry_out, &order);
    if (!shell->subject.is_still) /* its copy of the memory is of no more use */
        shell_forget_heap(shell);
    return error ? error : progress_error();
}

/* Each is printed once in a session, but stands in the JSON of every command that it bears on. */
static void write_notes(Shell *shell)
{
    static const Column columns[] = {{"text", NULL, 0}, {0}};
    TextList *notes = &shell->subject.notes;
    Sheet *sheet = &shell->sheet;
    TextOutput text = sheet->text;
    sheet->text.stream = NULL;
    if (notes->count > 0) {
        sheet_table(sheet, "notes", columns);
        VECTOR_EACH (note, notes)
            SHEET_ROW(sheet, TEXT(*note));
        sheet_end(sheet);
    }
    sheet->text = text;
}

static void tell_notes(Shell *shell, bool has_text)
{
    VECTOR_EACH (note, &shell->subject.notes) {
        size_t told = shell->told.count;
        AUTO_FREE char *line = format_text("note: %s", *note);
        text_list_add_once(&shell->told, *note);
        if (has_text && shell->told.count > told)
            cli_complain(line);
    }
    shell->subject.notes.count = 0;
}

static Error *answer(Loop *loop, char *line)
{
    Shell *shell = loop->shell;
    Sheet *sheet = &shell->sheet;
    Destination destination;
    AUTO_FREE char *whole = copy_text(line);
    Error *error = destination_open(shell_cut_redirection(line), loop->text, &destination);
    bool colour = destination.stream && cli_text_output(destination.stream).colour;
    *sheet = (Sheet){.text = {patient_stream(destination.stream, &shell->subject), colour},
                     .json = patient_stream(loop->json, &shell->subject)};
    if (sheet->json)
        fputs(loop->answered++ ? ",\n  {" : "\n  {", sheet->json);
    sheet_field(sheet, "command", NULL, TEXT(whole));
    meter_allow(!destination.child);
    if (!error)
        error = perform(shell, line);
    meter_clear();
    sheet_end_all(sheet);
    subject_gather_notes(&shell->subject);
    write_notes(shell);
    sheet_field(sheet, "error", NULL, TEXT(error ? error->message : NULL));
    if (sheet->json) {
        fputc('}', sheet->json);
        fclose(sheet->json);
        fflush(loop->json);
    }
    if (sheet->text.stream)
        fclose(sheet->text.stream);
    Error *failure = destination_close(&destination);
    tell_notes(shell, destination.stream != NULL);
    if (error)
        error_destroy(failure);
    return error ? error : failure;
}

static void mask_interrupts(int how)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    pthread_sigmask(how, &set, NULL);
}

static void complain(const Loop *loop, Error *error)
{
    ShellInput *input = loop->shell->input;
    if (error && (error->code == EPIPE || (progress_is_cancelled() && !input_is_terminal(input))))
        input_end(input);
    if (error)
        input_note_failure(input);
    cli_conclude(error, EXIT_FAILURE);
}

static bool must_wait(Shell *shell, const char *line)
{
    AUTO_FREE char *command = copy_text(line);
    AUTO_FREE void *storage = NULL;
    Request request = {0};
    shell_cut_redirection(command);
    Error *error = shell_parse(command, &request, &storage);
    error_destroy(error);
    return !error && shell_must_wait(shell, &request);
}

/* Returns false at the end of the input. */
static bool serve_line(Loop *loop)
{
    Shell *shell = loop->shell;
    AUTO_FREE char *line =
        loop->waiting ? loop->waiting
                      : input_next(shell->input, shell->subject.is_pinned ? "inquest (stopped)> " : "inquest> ");
    char *command = line ? trim(line) : NULL;
    loop->waiting = NULL;
    if (!command || !*command || *command == '#')
        return command != NULL;
    if (input_is_terminal(shell->input))
        progress_set_cancelled(false);
    if (!progress_is_cancelled() && must_wait(shell, command))
        loop->waiting = copy_text(command);
    else
        complain(loop, progress_is_cancelled() ? progress_error() : answer(loop, command));
    return true;
}

static void start_first_program(Loop *loop)
{
    Shell *shell = loop->shell;
    Error *error = shell_start_program(shell);
    if (error)
        input_end(shell->input);
    else
        loop->greet(shell, loop->json);
    complain(loop, error);
}

static Error *serve_pinned(Subject *subject, void *context)
{
    Loop *loop = context;
    Shell *shell = loop->shell;
    subject->is_pinned = true;
    mask_interrupts(SIG_UNBLOCK);
    if (shell->helm && shell->helm->is_at_gate && !loop->waiting)
        start_first_program(loop);
    while (shell->wants_pin && serve_line(loop))
        continue;
    shell_end_pin(shell);
    return NULL;
}

static void pin_and_serve(Loop *loop)
{
    Shell *shell = loop->shell;
    mask_interrupts(SIG_BLOCK); /* so that they reach the thread that reads */
    Error *error = subject_hold(&shell->subject, serve_pinned, loop);
    mask_interrupts(SIG_UNBLOCK);
    if (error) {
        free(loop->waiting);
        loop->waiting = NULL;
    }
    if (error && shell->helm && shell->helm->is_at_gate)
        input_end(shell->input);
    complain(loop, error);
    shell->wants_pin = false;
    shell_forget_heap(shell);
}

void shell_run(Shell *shell, FILE *text, FILE *json, void (*greet)(Shell *shell, FILE *json))
{
    Loop loop = {shell, text, json, .greet = greet};
    if (!shell->wants_pin)
        greet(shell, json);
    do {
        if (shell->wants_pin)
            pin_and_serve(&loop);
    } while (serve_line(&loop));
}
