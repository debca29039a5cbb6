#include "target/thread_x86_64.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#define PLACE(name) offsetof(struct user_regs_struct, name) / sizeof(uint64_t)

static const uint8_t register_places[REGISTER_COUNT] = {
    PLACE(rax), PLACE(rdx), PLACE(rcx), PLACE(rbx), PLACE(rsi), PLACE(rdi), PLACE(rbp), PLACE(rsp), PLACE(r8),
    PLACE(r9),  PLACE(r10), PLACE(r11), PLACE(r12), PLACE(r13), PLACE(r14), PLACE(r15), PLACE(rip)};
static const uint8_t argument_places[CALL_ARGUMENTS] = {PLACE(rdi), PLACE(rsi), PLACE(rdx),
                                                        PLACE(r10), PLACE(r8),  PLACE(r9)};

/* A thread that was only passing through a call is not waiting in it. */
static bool is_waiting(long result)
{
    return result == -EINTR || result == -ENOSYS || (result <= -FIRST_RESTART_CODE && result >= -RESTART_BY_BLOCK);
}

TargetThread thread_from_saved(int tid, const void *saved)
{
    elf_gregset_t words;
    memcpy(words, saved, sizeof words);
    long number = (long)words[PLACE(orig_rax)];
    TargetThread thread = {.tid = tid,
                           .thread_pointer = words[PLACE(fs_base)],
                           .call.number = number >= 0 && is_waiting((long)words[PLACE(rax)]) ? number : NO_CALL};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        register_set(&thread.registers, i, words[register_places[i]]);
    for (unsigned i = 0; i < CALL_ARGUMENTS; i++)
        thread.call.arguments[i] = words[argument_places[i]];
    return thread;
}

/* Debuggers tell a 64-bit process by its code segment. */
void thread_to_saved(const TargetThread *thread, void *saved)
{
    elf_gregset_t words = {[PLACE(cs)] = USER_CODE_SEGMENT,
                           [PLACE(ss)] = USER_DATA_SEGMENT,
                           [PLACE(fs_base)] = thread->thread_pointer,
                           [PLACE(orig_rax)] = (uint64_t)thread->call.number};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        words[register_places[i]] = register_known(&thread->registers, i) ? thread->registers.values[i] : 0;
    for (unsigned i = 0; i < CALL_ARGUMENTS && thread->call.number != NO_CALL; i++)
        words[argument_places[i]] = thread->call.arguments[i];
    if (thread->call.number != NO_CALL && !is_waiting((long)words[PLACE(rax)]))
        words[PLACE(rax)] = (uint64_t)-ENOSYS;
    memcpy(saved, words, sizeof words);
}

void thread_replace_saved(const Registers *registers, void *saved)
{
    elf_greg_t *words = saved;
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        words[register_places[i]] = registers->values[i];
    words[PLACE(orig_rax)] = (uint64_t)NO_CALL;
}

bool thread_save(int tid, void *saved)
{
    return ptrace(PTRACE_GETREGS, tid, NULL, saved) == 0;
}

bool thread_change_register(int tid, unsigned number, uint64_t value)
{
    elf_gregset_t words;
    if (!thread_save(tid, words))
        return false;
    words[register_places[number]] = value;
    if (number == REGISTER_PC)
        words[PLACE(orig_rax)] = (uint64_t)NO_CALL;
    return ptrace(PTRACE_SETREGS, tid, NULL, words) == 0;
}

bool thread_capture(int tid, bool interrupted, TargetThread *thread)
{
    struct user_regs_struct user;
    if (!thread_save(tid, &user))
        return false;
    if (interrupted && (long)user.rax == -EINTR && call_may_start_again((long)user.orig_rax))
        ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), -(long)RESTART_WITHOUT_HANDLER);
    *thread = thread_from_saved(tid, &user);
    return true;
}

size_t thread_read_vectors(int tid, uint64_t state[MAX_VECTOR_STATE_BYTES / sizeof(uint64_t)])
{
    struct iovec part = {state, MAX_VECTOR_STATE_BYTES};
    bool read = ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &part) == 0 ||
                ptrace(PTRACE_GETREGSET, tid, NT_PRFPREG, &part) == 0;
    return read ? part.iov_len : 0;
}
