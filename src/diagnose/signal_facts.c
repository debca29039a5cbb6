#include "diagnose/signal_facts.h"

#include <stdlib.h>
#include <string.h>

#include "diagnose/access.h"

bool signal_is_crash(const Subject *subject, const SubjectThread *thread, const siginfo_t *signal)
{
    uint8_t before = 0;
    switch (signal->si_signo) {
    case SIGTRAP:
        scene_read(&subject->scene, thread->thread.registers.values[REGISTER_PC] - 1, &before, 1);
        return signal->si_code <= 0 || (signal->si_code == SI_KERNEL && is_breakpoint(before));
    case SIGSEGV:
    case SIGBUS:
    case SIGFPE:
    case SIGILL:
    case SIGABRT:
    case SIGSYS:
    case SIGQUIT:
    case SIGXCPU:
    case SIGXFSZ:
        return true;
    default:
        return false;
    }
}

static void find_mapping(SignalFacts *facts, const Subject *subject)
{
    const Mapping *mapping = mappings_find(&subject->scene.mappings, facts->incident.address);
    facts->crash.mapped = mapping                            ? MAPPED_SOMETHING
                          : facts->crash.code == SEGV_MAPERR ? MAPPED_NOTHING
                                                             : MAPPED_UNKNOWN;
    if (!mapping)
        return;
    crash_set_mapping(&facts->crash, mapping, facts->permissions);
    if (!target_is_live(subject->target)) /* a core does not tell whether it is shared */
        facts->permissions[3] = '\0';
}

static bool overflows_stack(Subject *subject, SubjectThread *thread, Address address)
{
    FrameStates states = subject_frame_states(subject, thread);
    bool overflows = false;
    unsigned seen = 0;
    VECTOR_EACH (state, &states)
        if (state->inline_depth == 0 && seen++ < GROWING_FRAMES)
            overflows |= fault_is_in_frame(address, thread->thread.registers.values[REGISTER_SP], state->top);
    free(states.items);
    return overflows;
}

static void read_abort_message(SignalFacts *facts, const Subject *subject)
{
    Address variable, message = 0;
    if (!scene_find_symbol(&subject->scene, ABORT_MESSAGE_SYMBOL, &variable) ||
        target_read(subject->target, variable, &message, sizeof message) != sizeof message || !message)
        return;
    target_read(subject->target, message + offsetof(AbortMessage, text), facts->message, sizeof facts->message - 1);
    for (size_t length = strlen(facts->message); length > 0 && facts->message[length - 1] == '\n';)
        facts->message[--length] = '\0';
    facts->crash.message = facts->message[0] ? facts->message : NULL;
}

static int sender_of(const Subject *subject, const siginfo_t *signal)
{
    bool sent = signal->si_code == SI_USER || signal->si_code == SI_TKILL || signal->si_code == SI_QUEUE;
    const SubjectThread *main_thread = subject_thread(subject, target_pid(subject->target));
    int own = main_thread ? main_thread->inner_tid : target_pid(subject->target);
    return sent && signal->si_pid != own && signal->si_pid > 0 ? signal->si_pid : 0;
}

void signal_facts_gather(SignalFacts *facts, Subject *subject, SubjectThread *thread, const siginfo_t *signal)
{
    int number = signal->si_signo;
    *facts = (SignalFacts){{.kind = KIND_CRASH, .signal = number},
                           {.code = signal->si_code,
                            .sender = sender_of(subject, signal),
                            .system_call = number == SIGSYS && signal->si_code > 0 ? signal->si_syscall : 0},
                           .message = ""};
    const Registers *registers = &thread->thread.registers;
    uint8_t code[MAX_INSTRUCTION_BYTES] = {0};
    size_t size = scene_read(&subject->scene, registers->values[REGISTER_PC], code, sizeof code);
    memcpy(facts->crash.instruction, code, INSTRUCTION_BYTES);
    facts->crash.has_instruction = size > 0;
    if (number == SIGABRT && !facts->crash.sender)
        read_abort_message(facts, subject);
    Incident *incident = &facts->incident;
    if (!(incident->has_address = signal_has_address(number, signal->si_code)))
        return;
    incident->address = (Address)signal->si_addr;
    incident->access = access_of_instruction(code, size, registers, incident->address);
    if (number == SIGSEGV && incident->access != ACCESS_CALL && overflows_stack(subject, thread, incident->address))
        incident->kind = KIND_STACK_OVERFLOW;
    find_mapping(facts, subject);
}

bool signal_facts_suppose(SignalFacts *facts, const Subject *subject, Address address)
{
    const Mapping *mapping = mappings_find(&subject->scene.mappings, address);
    *facts = (SignalFacts){{.kind = KIND_CRASH, .signal = SIGSEGV, .address = address, .has_address = true},
                           {.code = mapping ? SEGV_ACCERR : SEGV_MAPERR},
                           .message = ""};
    find_mapping(facts, subject);
    return !mapping || !mapping->readable;
}
