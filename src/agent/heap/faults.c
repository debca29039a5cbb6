#include "agent/heap/faults.h"

#include "agent/agent.h"
#include "agent/heap/block.h"
#include "agent/heap/guards.h"
#include "agent/heap/heap.h"
#include "agent/modules.h"
#include "agent/signals/context_x86_64.h"
#include "agent/signals/signals.h"
#include "unwind/registers_x86_64.h"

static bool is_poison_of(Address word, Block *block)
{
    return is_poison(word) && block_at(word & ~POISON_BITS, block) && block_is(block, SLOT_FREED) &&
           block->start == (word & ~POISON_BITS);
}

static uint64_t gap(Address a, Address b)
{
    return a < b ? b - a : a - b;
}

/* The faulting address is the poison plus some field's offset, which may reach into another block. The poison itself is
 * usually still in a register. */
static bool find_poisoned_block(Address pointer, const ucontext_t *context, Block *block)
{
    Registers registers = context ? registers_from_context(context) : (Registers){0};
    uint64_t best = MIB;
    for (unsigned i = 0; i < REGISTER_COUNT; i++) {
        Block candidate;
        if (gap(registers.values[i], pointer) < best && is_poison_of(registers.values[i], &candidate)) {
            best = gap(registers.values[i], pointer);
            *block = candidate;
        }
    }
    Address address = pointer & ~POISON_BITS;
    return best < MIB ||
           (block_at(address, block) && block_is(block, SLOT_FREED) && address - block->start <= block->size);
}

Report poison_report(Address pointer, Access access, const ucontext_t *context)
{
    Block block;
    Report report =
        block_report(find_poisoned_block(pointer, context, &block) ? &block : NULL, KIND_USE_AFTER_FREE, pointer);
    report.incident.access = access;
    report.incident.noticed = NOTICED_BY_POISON;
    report.context = context;
    return report;
}

/* Whether one of our guards is at this address. The program may protect pages of its own blocks. */
static bool is_guarded(Address address, Block *block)
{
    if (!block_at(address, block) || !block->extent)
        return false;
    if (block->zone->spans[block->span].kind == SPAN_LARGE && !block->extent->guarded)
        return false;
    return !range_holds(block->area, address) || (!block_is(block, SLOT_LIVE) && !block->extent->open);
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

/* Ends the process after a fatal report. */
static bool die_at_fault(const siginfo_t *info, ucontext_t *context)
{
    if (!agent.options.die_by_signal)
        report_die();
    report_last_words();
    signals_die_on_return(SIGSEGV, info, context);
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
        return die_at_fault(info, context);
    }

    Block block, culprit;
    if (info->si_code == SEGV_MAPERR && heap_owns((void *)address) && !block_at(address, &block)) {
        Report report = block_access_report(NULL, address, context_access(context), NOTICED_AT_INSTRUCTION);
        report.context = context;
        /* Nothing is there to step over, so if it is not fatal it is the program's fault to handle. */
        return report_finding(&report) && die_at_fault(info, context);
    }
    if (!is_guarded(address, &block))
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
            return die_at_fault(info, context);
        if (report.incident.block.address && !report.incident.block.freed && report.incident.access == ACCESS_WRITE)
            culprit.slot->head |= SLOT_EXCUSED; /* it has probably broken the canary on its way to the guard */
    }
    if (context_access(context) == ACCESS_CALL)
        return !agent.options.production && die_at_fault(info, context);
    step_over(&block, address, context);
    return true;
}
