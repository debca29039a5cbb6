#include "waits/wait.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "target/proc.h"

enum { LIBC_FRAMES = 6, CONTENDED = 2, LAST_PHASE_VALUE = 3 };

WaitKind wait_kind_of_function(const char *name)
{
    static const struct {
        const char *names;
        WaitKind kind;
    } functions[] = {
        {" lll_lock_wait_private ", WAIT_LIBC_LOCK},
        {" pthread_mutex_lock pthread_mutex_timedlock pthread_mutex_clocklock pthread_mutex_clocklock_common "
         "pthread_mutex_lock_full pthread_mutex_cond_lock pthread_mutex_cond_lock_full mtx_lock mtx_timedlock ",
         WAIT_MUTEX},
        {" pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_rwlock_timedrdlock pthread_rwlock_timedwrlock "
         "pthread_rwlock_clockrdlock pthread_rwlock_clockwrlock pthread_rwlock_rdlock_full pthread_rwlock_wrlock_full ",
         WAIT_RWLOCK},
        {" pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait pthread_cond_wait_common cnd_wait ",
         WAIT_CONDITION},
        {" sem_wait sem_timedwait sem_clockwait new_sem_wait new_sem_wait_slow semop semtimedop ", WAIT_SEMAPHORE},
        {" pthread_barrier_wait ", WAIT_BARRIER},
        {" pthread_join pthread_clockjoin_ex pthread_timedjoin_np ", WAIT_JOIN},
        {" nanosleep clock_nanosleep usleep sleep ", WAIT_SLEEP},
        {" poll ppoll select pselect epoll_wait epoll_pwait accept accept4 read readv recv recvfrom recvmsg pause "
         "sigsuspend sigtimedwait sigwait sigwaitinfo wait4 waitpid waitid msgrcv mq_timedreceive ",
         WAIT_INPUT},
        {" write writev send sendto sendmsg connect ", WAIT_OUTPUT},
        {" fsync fdatasync pread pwrite ", WAIT_DISK},
        {" flock lockf ", WAIT_FILE_LOCK},
        {" syscall ", WAIT_FUTEX},
    };
    for (const char *rest = name; rest;)
        rest = text_after(name = rest, "_") ? name + 1 : text_after(name, "GI_") ? name + 3 : text_after(name, "libc_");
    size_t length = strcspn(name, "@.");
    length -= length > 2 && strncmp(name + length - 2, "64", 2) == 0 ? 2 : 0;
    AUTO_FREE char *word = format_text(" %.*s ", (int)length, name);
    for (size_t i = 0; length > 0 && !strchr(name, ' ') && i < COUNT_OF(functions); i++)
        if (strstr(functions[i].names, word))
            return functions[i].kind;
    return WAIT_NONE;
}

static bool is_in_libc(const Scene *scene, Address pc)
{
    const RecordModule *module = scene_module_at(scene, pc);
    const char *name = module ? path_basename(module->path) : "";
    return text_after(name, "libc.so") || text_after(name, "libc-2") || text_after(name, "libpthread");
}

/* A program that is linked statically has libc's functions as its own. */
static WaitKind kind_by_callers(const Scene *scene, const Unwound *stack)
{
    for (size_t i = 0; i < stack->frames.count && i < LIBC_FRAMES; i++) {
        Address pc = stack->frames.items[i].pc - 1;
        const char *name = scene_function_at(scene, pc);
        WaitKind kind = name ? wait_kind_of_function(name) : WAIT_NONE;
        if (kind || !(is_in_libc(scene, pc) || (name && (name[0] == '_' && name[1] == '_'))))
            return kind;
    }
    return WAIT_NONE;
}

static Wait mutex_wait(Wait wait, Address word, bool holds_owner)
{
    wait.kind = WAIT_MUTEX;
    wait.address = word;
    wait.owner_at = holds_owner ? word : word + offsetof(pthread_mutex_t, __data.__owner);
    return wait;
}

/* It has three words to wait on; the first two differ in the values that are expected of them. */
static Wait rwlock_wait(Wait wait, Address word, uint32_t expected)
{
    wait.kind = WAIT_RWLOCK;
    wait.address = word - (word % sizeof(Address)         ? offsetof(pthread_rwlock_t, __data.__writers_futex)
                           : expected <= LAST_PHASE_VALUE ? offsetof(pthread_rwlock_t, __data.__wrphase_futex)
                                                          : 0);
    wait.owner_at = wait.address + offsetof(pthread_rwlock_t, __data.__cur_writer);
    return wait;
}

/* Without libc's symbols some of its functions have no name, but each has its own way to wait. */
static Wait futex_wait_of(Wait wait, WaitKind named, bool from_libc)
{
    Address word = wait.call.arguments[0];
    unsigned command = wait.call.arguments[1] & FUTEX_CMD_MASK;
    uint32_t expected = (uint32_t)wait.call.arguments[2];
    bool is_libcs = named != WAIT_FUTEX && (named || from_libc),
         is_shared = !(wait.call.arguments[1] & FUTEX_PRIVATE_FLAG);
    if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
        return mutex_wait(wait, word, true);
    if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET && command != FUTEX_WAIT_REQUEUE_PI)
        return wait;
    if (named == WAIT_RWLOCK)
        return rwlock_wait(wait, word, expected);
    bool may_be_mutex =
        is_libcs && (!named || named == WAIT_MUTEX || (named == WAIT_CONDITION && command == FUTEX_WAIT));
    if (may_be_mutex && (expected == CONTENDED || (expected & FUTEX_WAITERS)))
        return mutex_wait(wait, word, expected != CONTENDED);
    if (named == WAIT_JOIN || (is_libcs && !named && is_shared && expected > CONTENDED && expected <= MAX_THREAD_ID))
        return (Wait){WAIT_JOIN, wait.call, .awaited = expected > CONTENDED ? (int)expected : 0};
    wait.kind = named == WAIT_LIBC_LOCK || named == WAIT_MUTEX || wait_is_signal(named) ? named : WAIT_FUTEX;
    /* When the kernel refuses a priority-inheriting mutex, libc waits for ever on a word of its stack. */
    wait.is_refused = wait.kind == WAIT_MUTEX && expected == 0;
    wait.address = wait.kind == WAIT_MUTEX ? 0 : wait.kind == WAIT_CONDITION ? align_down(word, sizeof word) : word;
    return wait;
}

static WaitKind kind_of_call(const Call *call)
{
    switch (call->number) {
    case SYS_poll:
    case SYS_select:
    case SYS_ppoll:
    case SYS_pselect6:
        return call->arguments[call->number == SYS_poll || call->number == SYS_ppoll] ? WAIT_INPUT : WAIT_SLEEP;
    case SYS_fcntl:
        return call->arguments[1] == F_SETLKW || call->arguments[1] == F_OFD_SETLKW ? WAIT_FILE_LOCK : WAIT_OTHER;
    default:
        return call_kind(call->number);
    }
}

Wait wait_identify(const Scene *scene, char state, const Call *call, const Unwound *stack)
{
    Wait wait = {.kind = WAIT_OTHER, .call = *call};
    if (state == 'T' || state == 't' || state == 'R' || (!state && call->number == NO_CALL))
        return (Wait){state == 'T' || state == 't' ? WAIT_STOPPED : WAIT_NONE, .call.number = NO_CALL};
    if (call->number != SYS_futex && call->number != SYS_restart_syscall) {
        wait.kind = state == 'D' ? WAIT_DISK : kind_of_call(call);
        return wait;
    }
    WaitKind named = kind_by_callers(scene, stack);
    bool from_libc = stack->frames.count > 0 && is_in_libc(scene, stack->frames.items[0].pc);
    if (call->number == SYS_restart_syscall && (named || from_libc)) /* only three calls restart that way */
        wait.call.number = named == WAIT_SLEEP ? SYS_clock_nanosleep : named == WAIT_INPUT ? SYS_poll : SYS_futex;
    if (wait.call.number == SYS_futex)
        return futex_wait_of(wait, named, from_libc);
    wait.kind = kind_of_call(&wait.call);
    return wait;
}

char *wait_variable(const Scene *scene, const Wait *wait)
{
    size_t size = wait->kind == WAIT_CONDITION ? sizeof(pthread_cond_t)
                  : wait->kind == WAIT_BARRIER ? sizeof(pthread_barrier_t)
                                               : 0;
    return wait->address ? scene_variable_at(scene, wait->address, size) : NULL;
}

int wait_holder(uint32_t word)
{
    return (int)(word & FUTEX_TID_MASK);
}

bool wait_has_timeout(const Wait *wait)
{
    return wait->call.number == SYS_futex && wait->call.arguments[3];
}

/* The lowest bit says that it is the writers' turn, and readers are counted from the fourth. */
bool rwlock_is_read(uint32_t word)
{
    return !(word & 1) && word >> 3;
}
