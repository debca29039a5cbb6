/* A copy of the guarded heap's metadata, and what it tells of single blocks. Once it is loaded, the target is read
 * only for the names of .NET's frames. */
#pragma once

#include "census/guarded_graph.h"
#include "heap/guarded.h"
#include "model/blocks.h"
#include "stacks/subject.h"

typedef struct {
    Subject *subject;
    GuardedGraph graph;
    StackTables stacks;
    RecordModule *modules; /* by the agent's numbers */
    const ThreadEntry *threads;
    const Site *sites;
    const Batch *batches;
} GuardedBlocks;

/* The subject must be still. It and the heap must outlive the copy, which must be deinitialized even after an error. */
Error *guarded_blocks_load(GuardedBlocks *blocks, Subject *subject, const GuardedHeap *heap);
void guarded_blocks_deinit(GuardedBlocks *blocks);

/* At most `limit` frames. `thread` is a number in the agent's table, or 0. `notes` is as for symbolize_stack. */
CallStack guarded_blocks_stack(const GuardedBlocks *blocks, StackId id, uint32_t thread, size_t limit, TextList *notes);

BlockFacts guarded_blocks_facts(const GuardedBlocks *blocks, const Block *block);

/* As a provider's `explain`. */
bool guarded_blocks_explain(GuardedBlocks *blocks, Address address, BlockReport *report);

/* Whether the fault at the incident's address is at a guard, or follows poison. If so, this fills the rest of the
 * incident and the block's stacks, as the agent would. Without the `registers` of a fault, the access is only supposed,
 * and one to a canary or a freed packed block counts too. */
bool guarded_blocks_claim_access(GuardedBlocks *blocks, const Registers *registers, Finding *finding);
