#include "agent/heap/faults.h"

#include "agent/agent.h"
#include "agent/heap/block.h"
#include "agent/heap/guards.h"
#include "agent/heap/heap.h"
#include "agent/modules.h"
#include "agent/signals/context_x86_64.h"
#include "agent/signals/signals.h"
#include "unwind/registers_x86_64.h"

static bool find_block(void *unused, Address address, Block *block)
{
    (void)unused;
    return block_at(address, block);
}

Report poison_report(Address pointer, Access access, const ucontext_t *context)
{
    Block block;
    Registers registers = context ? registers_from_context(context) : (Registers){0};
    bool found = block_of_poison(find_block, NULL, pointer, registers.values, REGISTER_COUNT, &block);
    Report report = block_report(found ? &block : NULL, KIND_USE_AFTER_FREE, pointer);
    report.incident.access = access;
    report.incident.noticed = NOTICED_BY_POISON;
    report.context = context;
    return report;
}

/* With --keep-going the instruction runs once with the guard lifted, and the trap after it puts the guard back. */
static void step_over(Block *block, Address address, ucontext_t *context)
{
    block->head = block->slot->head;
    bool reusable = range_holds(block->area, address) || block->zone->spans[block->span].kind == SPAN_LARGE;
    if (range_holds(block->area, address) && block_is(block, SLOT_LIVE))
        return;
    if (reusable && !(block->head & SLOT_RETIRED) &&
        (block_is(block, SLOT_BUSY) ||
         !atomic_compare_exchange_strong(&block->slot->head, &block->head, block->head | SLOT_RETIRED)))
        return; /* it is changing hands: try the instruction again */
    Address page = align_down(address, PAGE_BYTES);
    if (!guards_lift(page))
        report_die();
    if (agent.options.production) { /* it stays lifted, and running on into the next page is no new error */
        self.excused_start = page;
        self.excused_end = page + PAGE_BYTES;
        return;
    }
    if (self.lifted_count < MAX_LIFTED_PAGES)
        self.lifted[self.lifted_count++] = page;
    context_single_step(context, true);
    *sigset_bits(&context->uc_sigmask) &= ~SIGNAL_BIT(SIGTRAP);
}

static bool finish_step(ucontext_t *context)
{
    if (self.lifted_count == 0)
        return false;
    while (self.lifted_count > 0)
        guards_lower(self.lifted[--self.lifted_count]);
    context_single_step(context, false);
    return true;
}

bool heap_claim_fault(int number, const siginfo_t *info, ucontext_t *context)
{
    if (number == SIGTRAP)
        return finish_step(context);
    if (number != SIGSEGV || info->si_code == SI_KERNEL)
        return false;
    Address address = (Address)info->si_addr;
    if (is_poison(address)) {
        Report report = poison_report(address, context_access(context), context);
        report_finding(&report);
        return report_die_at_fault(info, context);
    }

    Block block, culprit;
    if (info->si_code == SEGV_MAPERR && heap_owns((void *)address) && !block_at(address, &block)) {
        Report report = block_access_report(NULL, address, context_access(context), NOTICED_AT_INSTRUCTION);
        report.context = context;
        /* Nothing is there to step over, so if it is not fatal it is the program's fault to handle. */
        return report_finding(&report) && report_die_at_fault(info, context);
    }
    if (!block_at(address, &block) || !block_guards(&block, address))
        return false;
    bool in_libc = modules_find(context_pc(context)) == MODULE_LIBC;
    if (!(in_libc || agent.options.production) ||
        !range_holds((Range){self.excused_start, self.excused_end + PAGE_BYTES}, address)) {
        Report report = block_access_report(block_nearest(address, &culprit) ? &culprit : NULL, address,
                                            context_access(context), NOTICED_AT_INSTRUCTION);
        report.context = context;
        if (in_libc && report.incident.kind == KIND_HEAP_OVERFLOW && self.scanning - culprit.start < culprit.size) {
            report.incident.address = block_end(&culprit); /* it has read the canary on its way here */
            self.scanning = 0;
        }
        if (report_finding(&report))
            return report_die_at_fault(info, context);
        if (report.incident.block.address && !report.incident.block.freed && report.incident.access == ACCESS_WRITE)
            culprit.slot->head |= SLOT_EXCUSED; /* it has probably broken the canary on its way to the guard */
    }
    if (context_access(context) == ACCESS_CALL)
        return !agent.options.production && report_die_at_fault(info, context);
    step_over(&block, address, context);
    return true;
}
