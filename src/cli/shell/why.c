/* The command that explains a fault. */
#include "cli/shell/shell.h"

#include "diagnose/fault.h"
#include "target/handover.h"

typedef struct {
    const char *registers;
} Settings;

static const Option options[] = {
    {"registers", "FILE", "the registers and signal of a process that a debugger holds", OPTION_TEXT,
     .offset = offsetof(Settings, registers)},
    {0},
};

static Error *take_handover(Subject *subject, const char *path, Handover *handover)
{
    Error *error = handover_read(path, handover);
    if (error || (error = handover_check(handover, subject->target)))
        return error;
    VECTOR_EACH (given, &handover->threads) {
        SubjectThread *thread = subject_thread(subject, given->tid);
        if (thread) {
            thread->thread = *given;
            thread->is_unwound = false;
        }
    }
    return NULL;
}

static bool find_fault(Shell *shell, const Handover *handover, Finding *finding)
{
    Subject *subject = &shell->subject;
    Heap *heap = NULL;
    /* A running process has no crash to which damage could be added, and is not to be held for that. */
    if (!target_is_live(subject->target) || handover->signalled_tid)
        error_destroy(shell_heap_of(shell, HEAP_NATIVE, &heap));
    return handover->signalled_tid ? diagnose_signal(subject, heap, subject_thread(subject, handover->signalled_tid),
                                                     &handover->signal, finding)
                                   : diagnose_fault(subject, heap, finding);
}

static void say_nothing_is_wrong(Shell *shell, const Address *address, bool knows_signal)
{
    if (address)
        sheet_line(&shell->sheet, "0x%lx can be read, and no error is known of it; 'whatis' says what it is", *address);
    else if (knows_signal || shell->subject.stop)
        sheet_line(&shell->sheet, "no fault: no thread is at a signal that kills, or at an error that the agent found");
    else
        sheet_line(&shell->sheet, "no fault is known; only the debugger that holds the process sees its signal, so use "
                                  "inquest-why there, or give the address");
}

static Error *why(Shell *shell, const Request *request)
{
    Settings settings = {0};
    Request rest;
    Address address = 0;
    CLEANUP(handover_deinit) Handover handover = {0};
    Error *error = request_parse(request, &settings, 0, 1, &rest);
    if (error || (settings.registers && (error = take_handover(&shell->subject, settings.registers, &handover))) ||
        (rest.count > 0 && (error = shell_address(shell, rest.words[0], &address))))
        return error;
    CLEANUP(finding_deinit) Finding finding = {0};
    bool found = find_fault(shell, &handover, &finding);
    if (rest.count > 0 && !(found && finding.incident.has_address && finding.incident.address == address)) {
        finding_deinit(&finding);
        finding = (Finding){0};
        found = diagnose_address(&shell->subject, address, &finding);
    }
    sheet_field(&shell->sheet, "found", NULL, FLAG(found));
    if (found)
        sheet_finding(&shell->sheet, "finding", &finding);
    else
        say_nothing_is_wrong(shell, rest.count > 0 ? &address : NULL,
                             settings.registers || !target_is_live(shell->subject.target));
    return NULL;
}

const ShellCommand fault_commands[] = {
    {"why", "[ADDRESS]", "explain the fault or heap error that it is at, or an access to an address", "why",
     NEEDS_STILLNESS, why, options},
    {0},
};
