#include "target/inject_x86_64.h"

#include <errno.h>
#include <string.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/system.h"
#include "base/text.h"

enum { PLACE_BYTES = 256, PLACE_WORDS = PLACE_BYTES / sizeof(long), PTRACE_RSEQ_CONFIGURATION = 0x420f };

/* What the code gives back to the thread. */
typedef struct {
    uint64_t rax, rcx, rdx, rsi, rdi, r10, r11, r8, r9, rip, mask;
} Restored;

/* It touches neither the stack nor the flags. A result of zero is taken for the child of a clone. */
extern const char injected_code[] HIDDEN, injected_data[] HIDDEN;
__asm__(
    ".pushsection .rodata\n"
    "injected_code:\n"
    "   syscall\n"
    "   mov %rax, %rcx\n"
    "   jrcxz 1f\n"
    "   mov $14, %eax\n" /* rt_sigprocmask(SIG_SETMASK, &mask, NULL, 8) */
    "   mov $2, %edi\n"
    "   lea 3f+80(%rip), %rsi\n"
    "   mov $0, %edx\n"
    "   mov $8, %r10d\n"
    "   syscall\n"
    "   mov 3f(%rip), %rax\n"
    "   mov 3f+8(%rip), %rcx\n"
    "   mov 3f+16(%rip), %rdx\n"
    "   mov 3f+24(%rip), %rsi\n"
    "   mov 3f+32(%rip), %rdi\n"
    "   mov 3f+40(%rip), %r10\n"
    "   mov 3f+48(%rip), %r11\n"
    "   mov 3f+56(%rip), %r8\n"
    "   mov 3f+64(%rip), %r9\n"
    "   jmp *3f+72(%rip)\n"
    "1: mov $436, %eax\n" /* close_range(0, ~0, CLOSE_RANGE_UNSHARE) */
    "   xor %edi, %edi\n"
    "   or $-1, %esi\n"
    "   mov $2, %edx\n"
    "   syscall\n"
    "   mov $157, %eax\n" /* prctl(PR_SET_NAME, name) */
    "   mov $15, %edi\n"
    "   lea 2f(%rip), %rsi\n"
    "   syscall\n"
    "   mov $60, %eax\n" /* exit(0) */
    "   xor %edi, %edi\n"
    "   syscall\n"
    "2: .asciz \"inquest-copy\"\n"
    "3:\n"
    "injected_data:\n"
    ".org injected_code + 256 - 88\n" /* fails if the code leaves no room for the data; clang cannot do it with .if */
    ".popsection");

static size_t code_size(void)
{
    return (Address)injected_data - (Address)injected_code;
}

static bool holds(int tid, Address place, const void *expected, size_t size)
{
    long words[PLACE_WORDS];
    for (size_t i = 0; i < PLACE_WORDS; i++)
        words[i] = ptrace(PTRACE_PEEKTEXT, tid, place + i * sizeof(long), NULL);
    return memcmp(words, expected, size) == 0;
}

static bool is_running_in(const ThreadList *threads, Address place)
{
    VECTOR_EACH (thread, threads)
        if (thread->registers.values[REGISTER_PC] - place < PLACE_BYTES)
            return true;
    return false;
}

/* The vDSO, and code that has pages of its own, end in padding. The last resort is what a killed inquest has left. */
static Address find_place(const CallSite *site)
{
    Address left_over = 0;
    for (size_t i = site->mappings->count; i-- > 0;) {
        const Mapping *mapping = &site->mappings->items[i];
        Address place = mapping->range.end - PLACE_BYTES;
        if (!mapping->executable || !mapping->readable || mapping->shared ||
            !(text_equal(mapping->path, "[vdso]") || (mapping->path[0] == '/' && mapping->offset > 0)))
            continue;
        if (holds(site->thread->tid, place, (long[PLACE_WORDS]){0}, PLACE_BYTES))
            return place;
        if (holds(site->thread->tid, place, injected_code, code_size()) && !is_running_in(site->threads, place))
            left_over = place;
    }
    return left_over;
}

static bool fill_place(int tid, Address place, const long words[PLACE_WORDS])
{
    bool done = true;
    for (size_t i = 0; done && i < PLACE_WORDS; i++)
        done = ptrace(PTRACE_POKETEXT, tid, place + i * sizeof(long), words[i]) == 0;
    return done;
}

static void clear_place(int tid, Address place)
{
    fill_place(tid, place, (long[PLACE_WORDS]){0});
}

/* The kernel would abort a restartable sequence that the thread was stopped in, but forgets it once we move it away. */
static void abort_sequence(int tid, struct user_regs_struct *user)
{
    struct {
        Address area;
        uint32_t rest[4];
    } registered = {0};
    if (SYSTEM_CALL(SYS_ptrace, PTRACE_RSEQ_CONFIGURATION, tid, sizeof registered, &registered) < 0 || !registered.area)
        return;
    Address sequence = 0, fields[4] = {0}; /* version, start, length and where to abort to */
    SYSTEM_CALL(SYS_ptrace, PTRACE_PEEKDATA, tid, registered.area + sizeof(Address), &sequence);
    for (size_t i = 0; sequence && i < COUNT_OF(fields); i++)
        SYSTEM_CALL(SYS_ptrace, PTRACE_PEEKDATA, tid, sequence + i * sizeof(Address), &fields[i]);
    if (user->rip - fields[1] < fields[2])
        user->rip = fields[3];
}

/* A call that was interrupted is started again, as the kernel would have. */
static bool write_code(int tid, Address place, const struct user_regs_struct *user, uint64_t mask)
{
    Restored restored = {user->rax, user->rcx, user->rdx, user->rsi, user->rdi, user->r10,
                         user->r11, user->r8,  user->r9,  user->rip, mask};
    long code = -(long)user->rax;
    if ((long)user->orig_rax >= 0 && code >= FIRST_RESTART_CODE && code <= RESTART_BY_BLOCK) {
        restored.rax = code == RESTART_BY_BLOCK ? SYS_restart_syscall : user->orig_rax;
        restored.rip -= SYSCALL_BYTES;
    }
    long words[PLACE_WORDS] = {0};
    memcpy(words, injected_code, code_size());
    memcpy((char *)words + code_size(), &restored, sizeof restored);
    return fill_place(tid, place, words);
}

/* Of the signals only SIGSTOP can come. The stop that it leads to is taken up again when the thread is let go. */
static bool advance(int pid, Tracee *thread, struct user_regs_struct *user)
{
    return ptrace(PTRACE_SYSCALL, thread->tid, NULL, (long)tracee_signal(thread)) == 0 && tracee_await(pid, thread) &&
           thread_save(thread->tid, user);
}

/* It ends in the kind of stop that it began in, from which the kernel can start an interrupted call again. */
static bool run_call(int pid, Tracee *thread, Injected *done)
{
    struct user_regs_struct user;
    unsigned long child;
    do {
        if (!advance(pid, thread, &user))
            return false;
        if (tracee_event(thread) == PTRACE_EVENT_CLONE && ptrace(PTRACE_GETEVENTMSG, thread->tid, NULL, &child) == 0)
            done->child = (int)child;
        done->result = (long)user.rax;
    } while (thread->status != STOP_AT_CALL || done->result == -ENOSYS || done->result == -RESTART_ALWAYS);
    ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
    return ptrace(PTRACE_CONT, thread->tid, NULL, NULL) == 0 && tracee_await(pid, thread);
}

/* Its last stop is reaped, so that the event loop does not find it. */
static void run_child(int tid, Address place)
{
    Tracee child = {.tid = tid};
    struct user_regs_struct user = {0};
    bool alive = tracee_await(0, &child) && ptrace(PTRACE_SETOPTIONS, tid, NULL, PTRACE_O_TRACESYSGOOD) == 0;
    while (alive && !(child.status == STOP_AT_CALL && user.orig_rax == SYS_exit))
        alive = advance(0, &child, &user);
    waitpid(tid, NULL, WNOHANG | __WALL);
    clear_place(tid, place);
}

/* The order is such that after each step the thread could be left alone. */
Error *inject_call(const CallSite *site, const Call *call, Injected *done)
{
    const Tracer *tracer = site->tracer;
    Tracee *thread = site->thread;
    int pid = target_pid(tracer->target), tid = thread->tid;
    *done = (Injected){0};
    struct user_regs_struct saved;
    uint64_t mask, all = UINT64_MAX;
    if (!thread_save(tid, &saved) || ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) != 0)
        return error_create(errno, "cannot make a call in process %d", pid);
    abort_sequence(tid, &saved);
    Address place = saved.cs == USER_CODE_SEGMENT ? find_place(site) : 0;
    if (!place || !write_code(tid, place, &saved, mask))
        return error_create(0, "cannot make a call in process %d: it has no room for 64-bit code that we may write to",
                            pid);
    struct user_regs_struct user = saved;
    user.rip = place;
    user.orig_rax = (uint64_t)NO_CALL;
    user.rax = (uint64_t)call->number;
    user.rdi = call->arguments[0];
    user.rsi = call->arguments[1];
    user.rdx = call->arguments[2];
    user.r10 = call->arguments[3];
    user.r8 = call->arguments[4];
    user.r9 = call->arguments[5];
    ptrace(PTRACE_SETOPTIONS, tid, NULL, tracer_options(tracer) | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE);
    ptrace(PTRACE_SETREGS, tid, NULL, &user);
    ptrace(PTRACE_SETSIGMASK, tid, sizeof all, &all);
    if (!run_call(pid, thread, done))
        return error_create(0, "process %d was killed before %s was complete", pid,
                            call->number == SYS_mmap ? "the change" : "its dump");
    ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
    ptrace(PTRACE_SETREGS, tid, NULL, &saved);
    ptrace(PTRACE_SETOPTIONS, tid, NULL, tracer_options(tracer));
    clear_place(tid, place);
    if (done->child)
        run_child(done->child, place);
    return NULL;
}
