#include "code/patch/overflow.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "code/patch/moment.h"
#include "target/write.h"

enum { MAX_GUARD_SEARCH = 64 * MIB };

/* It probes page after page, as a function with an endless array would. */
static const uint8_t descent[] = {
    0x48, 0x81, 0xec, 0x00, 0x10, 0, 0, /* 1: sub $4096, %rsp */
    0x80, 0x0c, 0x24, 0x00,             /* orb $0, (%rsp) */
    0xeb, 0xf3,                         /* jmp 1b */
};

/* A guard is a mapping of its own, or pages within the stack's that cannot be read. */
static Error *find_bottom(const Subject *subject, const TargetThread *thread, Address *bottom)
{
    Address sp = thread->registers.values[REGISTER_SP];
    const Mapping *stack = mappings_find(&subject->scene.mappings, sp);
    if (stack && text_equal(stack->path, "[stack]")) {
        uint64_t limit = target_soft_limit(subject->target, "Max stack size");
        *bottom = stack->range.end - limit;
        return limit
                   ? NULL
                   : error_create(0, "the stack of thread %d has no limit, so it would use up all memory", thread->tid);
    }
    if (!stack || thread->thread_pointer < sp || !range_holds(stack->range, thread->thread_pointer))
        return moment_unfit(
            error_create(0, "thread %d is on a fiber's or a signal's stack, and not on its own", thread->tid));
    const Mapping *below = mappings_find(&subject->scene.mappings, stack->range.start - 1);
    *bottom = stack->range.start;
    if (below && !below->readable)
        return NULL;
    for (*bottom = align_down(sp, PAGE_BYTES); *bottom > stack->range.start && sp - *bottom < MAX_GUARD_SEARCH;
         *bottom -= PAGE_BYTES)
        if (!target_read(subject->target, *bottom - 1, &(char){0}, 1))
            return NULL;
    return error_create(0, "the stack of thread %d has no guard, so it would run into other memory", thread->tid);
}

/* The registers of the first caller, as of just after its call. */
static Registers as_if_called(const ThreadTrace *trace)
{
    for (size_t i = 1; i < trace->states.count; i++) {
        Registers registers = trace->states.items[i];
        registers.values[REGISTER_SP] -= sizeof(Address);
        if (!trace->unwound.frames.items[i].exact)
            return registers;
    }
    Registers own = trace->thread->thread.registers;
    own.values[REGISTER_SP] -= RED_ZONE_BYTES;
    return own;
}

Error *overflow_provoke(PatchLedger *ledger, SubjectThread *thread, Overflow *overflow)
{
    Subject *subject = ledger->subject;
    Error *error = find_bottom(subject, &thread->thread, &overflow->bottom);
    if (error || (error = patch_ledger_store(ledger, PART_CODE, 0, descent, sizeof descent, &overflow->code)))
        return error;
    CLEANUP(thread_trace_deinit) ThreadTrace trace = thread_trace(subject, thread);
    Registers registers = as_if_called(&trace);
    Address frame = registers.values[REGISTER_SP] - sizeof(Address), outer_frame = registers.values[REGISTER_BP];
    register_set(&registers, REGISTER_SP, frame);
    register_set(&registers, REGISTER_BP, frame);
    register_set(&registers, REGISTER_PC, overflow->code);
    for (unsigned number = REGISTER_COUNT; !error && number-- > 0;) /* the pc first, in case we are killed */
        if (register_known(&registers, number))
            error = register_home_write(subject, &(RegisterHome){thread, number, 0}, registers.values[number]);
    return error ? error
                 : target_write(subject->target, &subject->scene.mappings, frame, &outer_frame, sizeof outer_frame);
}
