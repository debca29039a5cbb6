/* The commands that let a process run, and tell where it has stopped. */
#include "cli/shell/steer/run.h"

#include <stdlib.h>
#include <sys/wait.h>

#include "base/progress.h"
#include "base/system.h"
#include "cli/meter.h"
#include "cli/shell/input.h"
#include "layout/incident.h"
#include "target/proc.h"

enum { NO_STATUS = -1, MOST_FRAMES = 12 };

Helm *shell_helm(Shell *shell)
{
    if (!shell->helm)
        *(shell->helm = NEW(Helm)) = (Helm){.steering = {&shell->subject, .interests.ending = true}, .child.gate = -1};
    return shell->helm;
}

void shell_drop_helm(Shell *shell)
{
    if (!shell->helm)
        return;
    child_cancel(&shell->helm->child);
    steering_deinit(&shell->helm->steering);
    free(shell->helm);
}

Error *shell_prepare_program(Shell *shell, char *const *program, bool has_input, Target **target)
{
    Helm *helm = shell_helm(shell);
    helm->program = program;
    helm->has_input = has_input;
    helm->steering.interests.signals = 1UL << (SIGINT - 1);
    Error *error = child_prepare_beside(&helm->child, program, has_input);
    if (error || (error = target ? target_open_process(helm->child.pid, target)
                                 : subject_reopen(&shell->subject, helm->child.pid)))
        return error;
    helm->is_at_gate = shell->wants_pin = true;
    helm->has_ended = false;
    shell->tid = 0;
    shell->frame = 0;
    return NULL;
}

typedef struct {
    Event event;
    int status;
} Outcome;

/* Ctrl-C is for us, but the terminal sends it to our program too. */
static bool drop_interrupt(const Helm *helm, Tracer *tracer, const Event *event)
{
    if (!helm->program || event->signal.si_signo != SIGINT || event->signal.si_code != SI_KERNEL)
        return false;
    tracee_stop_again(target_pid(tracer->target), &tracer->held, 0);
    return true;
}

static bool is_interrupt_coming(const Helm *helm)
{
    return helm->program && proc_has_signal(helm->child.pid, "ShdPnd", SIGINT);
}

static Outcome await_stop(Helm *helm, Tracer *tracer)
{
    enum { LAST_LOOKS = 4 };
    Outcome outcome = {.status = NO_STATUS};
    for (int last_looks = 0; last_looks < LAST_LOOKS;) {
        bool is_cancelled = progress_is_cancelled(), was_coming = is_cancelled && is_interrupt_coming(helm);
        Event event = steering_next(&helm->steering, tracer, is_cancelled && !was_coming ? 0 : NANOSECONDS);
        outcome.status = event.kind == EVENT_EXIT || event.kind == EVENT_CRASH ? event.status : outcome.status;
        bool is_dropped = drop_interrupt(helm, tracer, &event);
        bool is_news =
            event.kind == EVENT_SIGNAL || event.kind == EVENT_EXIT ? helm->steering.hit != 0 : event.kind != EVENT_NONE;
        if (is_news && !is_dropped) {
            outcome.event = event;
            break;
        }
        last_looks = !is_cancelled ? 0 : was_coming ? last_looks + 1 : LAST_LOOKS;
    }
    return outcome;
}

static char *signal_text(int number)
{
    char name[32];
    Writer writer = WRITER_OVER(name);
    signal_name(&writer, number);
    return copy_text(name);
}

static void write_end(Shell *shell, int status)
{
    Sheet *sheet = &shell->sheet;
    int pid = target_pid(shell->subject.target);
    AUTO_FREE char *signal = status != NO_STATUS && WIFSIGNALED(status) ? signal_text(WTERMSIG(status)) : NULL;
    bool has_exited = status != NO_STATUS && !signal;
    if (has_exited)
        sheet_line(sheet, "process %d has exited with status %d", pid, WEXITSTATUS(status));
    else
        sheet_line(sheet, "process %d has %s%s", pid, signal ? "been ended by " : "ended", signal ? signal : "");
    sheet_field(sheet, "stop", NULL, TEXT("end"));
    sheet_field(sheet, "status", NULL, has_exited ? NUMBER(WEXITSTATUS(status)) : UNKNOWN);
    sheet_field(sheet, "signal", NULL, TEXT(signal));
}

/* Down to the first frame of the program's own. */
static void write_place(Shell *shell, SubjectThread *thread, const char *what)
{
    CLEANUP(call_stack_deinit) CallStack stack = subject_named_stack(&shell->subject, thread);
    AUTO_FREE char *title = stack_thread_title(&stack);
    CallStack shown = stack;
    if (shell->helm->steering.thrown && shown.frames.count > 1) /* the function that throws may be linked in */
        shown.frames.items++, shown.frames.count--;
    const Frame *telling = stack_telling_frame(&shown, &(bool){false});
    shown.frames.items = stack.frames.items;
    shown.frames.count = telling ? min_u64((size_t)(telling - stack.frames.items) + 1, MOST_FRAMES) : 0;
    shown.end = STACK_WHOLE;
    sheet_line(&shell->sheet, "%s %s", title, what);
    sheet_field(&shell->sheet, "tid", NULL, NUMBER(thread->thread.tid));
    sheet_stack(&shell->sheet, "frames", NULL, &shown);
}

static Error *write_stop(Shell *shell, const Event *event)
{
    const Steering *steering = &shell->helm->steering;
    Sheet *sheet = &shell->sheet;
    SubjectThread *thread;
    shell->tid = subject_thread(&shell->subject, event->tid)   ? event->tid
                 : subject_thread(&shell->subject, shell->tid) ? shell->tid
                                                               : 0;
    shell->frame = 0;
    Error *error = shell_thread(shell, &thread);
    if (error)
        return error;
    bool has_crashed = event->kind == EVENT_CRASH, has_returned = event->kind == EVENT_BREAKPOINT && !steering->hit;
    uint64_t result = thread->thread.registers.values[REGISTER_RESULT];
    AUTO_FREE char *signal = has_crashed || event->signal.si_signo ? signal_text(WTERMSIG(event->status)) : NULL;
    AUTO_FREE char *what =
        has_crashed        ? format_text("has crashed with %s", signal)
        : signal           ? format_text("is about to take %s (breakpoint %u)", signal, steering->hit)
        : steering->thrown ? format_text("throws %s (breakpoint %u)", steering->thrown, steering->hit)
        : steering->hit    ? format_text("is at breakpoint %u", steering->hit)
        : has_returned     ? format_text("has returned, with 0x%lx (%ld) in rax", result, (int64_t)result)
                           : copy_text("was interrupted");
    sheet_field(sheet, "stop", NULL,
                TEXT(has_crashed        ? "crash"
                     : signal           ? "signal"
                     : steering->thrown ? "exception"
                     : steering->hit    ? "breakpoint"
                     : has_returned     ? "return"
                                        : "interrupt"));
    sheet_field(sheet, "breakpoint", NULL, steering->hit ? NUMBER(steering->hit) : UNKNOWN);
    sheet_field(sheet, "signal", NULL, TEXT(signal));
    sheet_field(sheet, "type", NULL, TEXT(steering->thrown));
    sheet_field(sheet, "result", NULL, has_returned ? ADDRESS(result) : UNKNOWN);
    write_place(shell, thread, what);
    return NULL;
}

/* Afterwards the process is pinned again, unless it has ended or there is an error. */
static Error *let_run(Shell *shell, Outcome *outcome)
{
    Helm *helm = shell_helm(shell);
    Subject *subject = &shell->subject;
    if (!subject->stop)
        return error_create(0, "process %d is held by another debugger", target_pid(subject->target));
    shell_forget_heap(shell);
    steering_arm(&helm->steering);
    meter_clear();
    Stop *stop = subject_let_run(subject);
    Tracer *tracer = stop_tracer(stop);
    Error *error = helm->is_at_gate ? child_start(&helm->child, &(int){0}) : NULL;
    helm->is_at_gate = false;
    *outcome = await_stop(helm, tracer);
    steering_lift(&helm->steering);
    helm->steering.goal.tid = 0;
    Error *failure = tracer->gone ? NULL : subject_pin_again(subject, stop);
    if (subject->is_pinned) {
        steering_disarm(&helm->steering);
        return error;
    }
    stop_release(stop);
    steering_disarm_running(&helm->steering, tracer);
    shell->wants_pin = false;
    helm->has_ended = tracer->gone;
    if (error || tracer->gone)
        error_destroy(failure);
    return error || tracer->gone ? error : failure;
}

/* Here Ctrl-C is the way to the prompt, and no failure. */
static Error *run_and_tell(Shell *shell)
{
    Outcome outcome = {0};
    int status_of_crash = shell_helm(shell)->status_of_crash;
    Error *error = let_run(shell, &outcome);
    if (error)
        return error;
    shell->helm->status_of_crash = outcome.status == NO_STATUS ? 0 : outcome.status;
    if (shell->helm->has_ended) {
        write_end(shell, outcome.status == NO_STATUS && status_of_crash ? status_of_crash : outcome.status);
        return NULL;
    }
    if (input_is_terminal(shell->input))
        progress_set_cancelled(false);
    return write_stop(shell, &outcome.event);
}

Error *shell_start_program(Shell *shell)
{
    Helm *helm = shell->helm;
    Outcome outcome = {0};
    helm->steering.awaits_start = true;
    helm->status_of_crash = 0;
    Error *error = let_run(shell, &outcome);
    helm->steering.awaits_start = false;
    return error || !helm->has_ended ? error
                                     : error_create(0, "%s has ended before it had its libraries", *helm->program);
}

static bool has_something_to_await(const Shell *shell)
{
    const Helm *helm = shell->helm;
    return helm && !helm->has_ended && (helm->program || helm->steering.breakpoints.all.count > 0);
}

static Error *refuse_if_ended(const Shell *shell)
{
    return shell->helm && shell->helm->has_ended
               ? error_create(0, "process %d has ended%s", target_pid(shell->subject.target),
                              shell->helm->program ? "; 'restart' runs the program again" : "")
               : NULL;
}

/* A core stands still in any case, and a script is to serve for both. */
static Error *pin(Shell *shell, const Request *request)
{
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (!error)
        shell->wants_pin = target_is_live(shell->subject.target);
    return error;
}

static Error *go_on(Shell *shell, const Request *request)
{
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (error || (error = refuse_if_ended(shell)))
        return error;
    if (has_something_to_await(shell))
        return run_and_tell(shell);
    shell->wants_pin = false;
    return NULL;
}

static Error *find_caller(Shell *shell, Waypoint *goal)
{
    SubjectThread *thread;
    Error *error = shell_thread(shell, &thread);
    if (error)
        return error;
    FrameStates states = subject_frame_states(&shell->subject, thread);
    size_t caller = shell->frame + 1;
    while (caller < states.count && states.items[caller].inline_depth > 0)
        caller++;
    if (caller > shell->frame + 1)
        text_list_add_once(
            &shell->subject.notes,
            copy_text("an inlined call has no end of its own, so the function that holds it was finished"));
    const Registers *registers = caller < states.count ? &states.items[caller].registers : &(Registers){0};
    *goal = (Waypoint){registers->known ? thread->thread.tid : 0, registers->values[REGISTER_PC],
                       registers->values[REGISTER_SP]};
    free(states.items);
    return goal->tid ? NULL : error_create(0, "frame %zu has no known caller", shell->frame);
}

static Error *finish(Shell *shell, const Request *request)
{
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (error || (error = refuse_if_ended(shell)))
        return error;
    if (!target_is_live(shell->subject.target))
        return error_create(0, "only a live process can run");
    return (error = find_caller(shell, &shell_helm(shell)->steering.goal)) ? error : run_and_tell(shell);
}

static Error *restart(Shell *shell, const Request *request)
{
    if (!shell->helm || !shell->helm->program)
        return error_create(0, "only a program from 'inquest inspect -- PROGRAM' can be started again");
    if (!shell->helm->is_at_gate)
        return request->count ? request_misused(request, "there are too many words")
                              : error_create(0, "cannot make a process for %s", *shell->helm->program);
    Error *error = shell_start_program(shell);
    if (error)
        return error;
    sheet_line(&shell->sheet, "process %d is stopped before its constructors", shell->helm->child.pid);
    sheet_field(&shell->sheet, "pid", NULL, NUMBER(shell->helm->child.pid));
    return NULL;
}

static Error *detach(Shell *shell, const Request *request)
{
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (error || (error = refuse_if_ended(shell)))
        return error;
    Breakpoints *breakpoints = &shell_helm(shell)->steering.breakpoints;
    sheet_field(&shell->sheet, "deleted", "breakpoints deleted", NUMBER(breakpoints->all.count));
    breakpoints_clear(breakpoints);
    shell->wants_pin = false;
    return NULL;
}

/* The old process is killed while it is pinned, and can be reaped once it has been let go. */
static bool must_wait_for_new_process(Shell *shell)
{
    Helm *helm = shell->helm;
    if (!helm || !helm->program || helm->is_at_gate)
        return false;
    if (!helm->has_ended)
        kill(helm->child.pid, SIGKILL);
    if (shell->subject.is_pinned) {
        shell->wants_pin = false;
        return true;
    }
    waitpid(helm->child.pid, NULL, helm->has_ended ? WNOHANG : 0);
    helm->has_ended = true;
    shell_forget_heap(shell);
    error_destroy(shell_prepare_program(shell, helm->program, helm->has_input, NULL));
    return helm->is_at_gate;
}

bool shell_must_wait(Shell *shell, const Request *request)
{
    const Target *target = shell->subject.target;
    if (!target || !target_is_live(target) || request->count > 0)
        return false;
    if (request->command->run == restart)
        return must_wait_for_new_process(shell);
    bool runs = request->command->run == finish ? !shell_helm(shell)->has_ended
                                                : request->command->run == go_on && has_something_to_await(shell);
    shell->wants_pin |= runs;
    return runs && !shell->subject.is_pinned;
}

void shell_end_pin(Shell *shell)
{
    if (shell->helm)
        shell->helm->steering.passing.tid = 0;
    if (shell->helm && shell->subject.stop)
        stop_set_interests(shell->subject.stop, (Interests){0});
}

const ShellCommand run_commands[] = {
    {"stop", "", "keep the process stopped, so that all answers are of one moment", "stop", NEEDS_NOTHING, pin, NULL},
    {"continue g c", "", "let it run: until a breakpoint, if there is any", "continue", NEEDS_NOTHING, go_on, NULL},
    {"finish gu", "", "let it run until the current frame returns", "finish", NEEDS_NOTHING, finish, NULL},
    {"restart", "", "kill the program that the shell has started, and start it again", "restart", NEEDS_NOTHING,
     restart, NULL},
    {"detach", "", "delete all breakpoints and let it run; so does leaving the shell", "detach", NEEDS_NOTHING, detach,
     NULL},
    {0},
};
