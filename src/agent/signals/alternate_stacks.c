#include "agent/signals/signals.h"

#include <sys/mman.h>

#include "agent/agent.h"
#include "agent/lock.h"
#include "agent/region.h"
#include "base/system.h"

/* A smaller one, such as the classic SIGSTKSZ, has no room for the kernel's frame and a report. */
enum { MIN_USABLE_BYTES = 12 * KIB };

/* Linked through their first words. */
static void *spare_stacks;

void *alternate_stack_take(void)
{
    if (self.locks_held)
        return NULL;
    HOLD_LOCK(LOCK_THREADS);
    void *stack = spare_stacks;
    if (stack) {
        spare_stacks = *(void **)stack;
        return stack;
    }
    char *memory = region_take(REGION_ALTERNATE_STACKS, ALTERNATE_STACK_STRIDE);
    if (!memory)
        return NULL;
    /* No guard region: a program that reads all its writable mappings, as Redis does when it crashes, would fault
     * there. */
    SYSTEM_CALL(SYS_mprotect, memory, PAGE_BYTES, PROT_NONE);
    directory.alternate_stacks.items = (char *)region_base(REGION_ALTERNATE_STACKS) + PAGE_BYTES;
    directory.alternate_stacks.count++;
    return memory + PAGE_BYTES;
}

void alternate_stack_give(void *stack)
{
    HOLD_LOCK(LOCK_THREADS);
    *(void **)stack = spare_stacks;
    spare_stacks = stack;
}

static void *own_stack(void)
{
    return (void *)self.stacks.alternate.start;
}

static stack_t current_stack(void)
{
    stack_t current = {0};
    SYSTEM_CALL(SYS_sigaltstack, NULL, &current);
    return current;
}

static bool is_ours(const stack_t *stack)
{
    return own_stack() && stack->ss_sp == own_stack();
}

void alternate_stack_install(void *stack)
{
    self.stacks.alternate = (Range){(Address)stack, stack ? (Address)stack + ALTERNATE_STACK_BYTES : 0};
    stack_t ours = {.ss_sp = stack, .ss_size = ALTERNATE_STACK_BYTES};
    if (stack && (current_stack().ss_flags & SS_DISABLE))
        SYSTEM_CALL(SYS_sigaltstack, &ours, NULL);
}

void alternate_stack_uninstall(void)
{
    stack_t current = current_stack(), none = {.ss_flags = SS_DISABLE};
    if (!own_stack() || (is_ours(&current) && SYSTEM_CALL(SYS_sigaltstack, &none, NULL) < 0))
        return;
    alternate_stack_give(own_stack());
    self.stacks.alternate = (Range){0};
}

int alternate_stack_change(const stack_t *stack, stack_t *old)
{
    int result = (int)SYSTEM_CALL(SYS_sigaltstack, stack, old);
    if (result < 0)
        return result;
    if (old && is_ours(old))
        *old = self.pretend_stack.ss_size
                   ? (stack_t){self.pretend_stack.ss_sp, old->ss_flags, self.pretend_stack.ss_size}
                   : (stack_t){.ss_flags = SS_DISABLE};
    if (!stack)
        return 0;
    stack_t theirs = current_stack();
    bool too_small = own_stack() && theirs.ss_size > 0 && theirs.ss_size < MIN_USABLE_BYTES;
    if (!agent_in_borrowed_process())
        self.pretend_stack = too_small ? theirs : (stack_t){0};
    if (too_small)
        SYSTEM_CALL(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL);
    alternate_stack_install(own_stack());
    return 0;
}
