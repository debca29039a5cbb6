#include "heap/guarded_blocks.h"

#include <stdlib.h>

Error *guarded_blocks_load(GuardedBlocks *blocks, Subject *subject, const GuardedHeap *heap)
{
    *blocks = (GuardedBlocks){.subject = subject};
    const HeapView *view = guarded_heap_view(heap);
    const Directory *directory = &blocks->stacks.directory;
    if (!guarded_graph_init(&blocks->graph, view) || !view_stacks(view, &blocks->stacks) ||
        !view_table(view, &directory->threads, sizeof(ThreadEntry), (const void **)&blocks->threads) ||
        !view_table(view, &directory->sites, sizeof(Site), (const void **)&blocks->sites) ||
        !view_table(view, &directory->batches, sizeof(Batch), (const void **)&blocks->batches))
        return guarded_heap_unreadable(heap);
    if (subject->scene.managed)
        managed_code_age(subject->scene.managed);
    blocks->modules = allocate(directory->modules.count + MODULE_LIBC, sizeof(RecordModule));
    for (size_t id = 0; id < directory->modules.count; id++)
        if (!store_module(&blocks->stacks, id, &blocks->modules[id]))
            blocks->modules[id] = (RecordModule){0};
    return NULL;
}

void guarded_blocks_deinit(GuardedBlocks *blocks)
{
    free(blocks->modules);
}

static void name_thread(const GuardedBlocks *blocks, uint32_t number, RecordStack *stack)
{
    if (number == 0 || number >= blocks->stacks.directory.threads.count)
        return;
    const ThreadEntry *entry = &blocks->threads[number];
    const SubjectThread *thread = subject_inner_thread(blocks->subject, entry->tid);
    const char *name = entry->ended ? entry->last_name : thread ? thread->name : "";
    stack->tid = entry->tid;
    for (size_t i = 0; i + 1 < THREAD_NAME_BYTES && name[i]; i++)
        stack->thread_name[i] = name[i];
}

CallStack guarded_blocks_stack(const GuardedBlocks *blocks, StackId id, uint32_t thread, size_t limit, TextList *notes)
{
    const Directory *directory = &blocks->stacks.directory;
    TraceView trace = store_trace(&blocks->stacks, id);
    FrameReader reader = {.trace = &trace, .replaced = &blocks->stacks.replaced};
    RecordStack raw = {.present = true};
    limit = min_u64(min_u64(limit, directory->frames), MAX_FRAMES);
    VisibleFrame frame;
    while (raw.count < limit && frames_next(&reader, &frame)) {
        bool known = frame.module < directory->modules.count && blocks->modules[frame.module].path;
        raw.frames[raw.count++] = (RecordFrame){frame.function, frame.pc & ~PC_EXACT, known ? frame.module : NO_MODULE,
                                                .exact = (frame.pc & PC_EXACT) != 0};
    }
    raw.end = frames_next(&reader, &frame) ? STACK_TOO_DEEP : trace.end;
    name_thread(blocks, thread, &raw);
    if (blocks->subject->scene.managed)
        managed_code_name_stack(blocks->subject->scene.managed, &raw);
    return symbolize_stack(blocks->subject->symbolizer, &raw, blocks->modules, blocks->subject->scene.view, notes);
}

BlockFacts guarded_blocks_facts(const GuardedBlocks *blocks, const Block *block)
{
    const Stack *stack = store_stack(&blocks->stacks, slot_stack(block->head));
    uint32_t site = stack ? stack->site : 0;
    return block_facts(block, site && site < blocks->stacks.directory.sites.count ? blocks->sites[site].id : 0);
}

static void name_stacks(const GuardedBlocks *blocks, const Block *block, CallStack *allocated, CallStack *freed,
                        TextList *notes)
{
    if (block_is(block, SLOT_FREED))
        *freed =
            guarded_blocks_stack(blocks, block_freeing_stack(block), block_freeing_thread(block), MAX_FRAMES, notes);
    if (!block_is(block, SLOT_BUSY) || slot_stack(block->head))
        *allocated =
            guarded_blocks_stack(blocks, slot_stack(block->head), block_allocating_thread(block), MAX_FRAMES, notes);
}

static bool is_in_batch(const GuardedBlocks *blocks, const Block *block)
{
    for (size_t i = 0; i < blocks->stacks.directory.batches.count; i++) {
        const Batch *batch = &blocks->batches[i];
        for (size_t k = 0; k < min_u64(batch->count, BATCH_REFS); k++)
            if (ref_span(batch->refs[k]) == block->span && ref_index(batch->refs[k]) == block->index)
                return true;
    }
    return false;
}

/* A paged slot goes from the quarantine straight to the shared stock. */
static bool is_quarantined(const GuardedBlocks *blocks, const Block *block)
{
    return block->extent ? !(block->slots->available[block->index / 64] >> block->index % 64 & 1)
                         : is_in_batch(blocks, block);
}

static bool find_block(void *graph, Address address, Block *block)
{
    return guarded_graph_block_at(graph, address, block);
}

static bool is_in_zones(const GuardedBlocks *blocks, Address address)
{
    const Zone *zones = blocks->graph.zones;
    return address - zones[0].base < zones[0].size || address - zones[1].base < zones[1].size;
}

static bool is_poison(const GuardedBlocks *blocks, Address address)
{
    return address >= POISON_BITS && is_in_zones(blocks, address & ~POISON_BITS);
}

static const char *place_of(const Block *block, Address address)
{
    bool in_canary = range_holds(block_front_canary(block), address) || range_holds(block_tail_canary(block), address);
    return address >= POISON_BITS                    ? "; the address is poison, a pointer that was loaded from it"
           : in_canary && block_is(block, SLOT_LIVE) ? "; the address is in its canary"
                                                     : "";
}

static void describe(const GuardedBlocks *blocks, const Block *block, Address address, BlockReport *report)
{
    BlockFacts facts = guarded_blocks_facts(blocks, block);
    const char *fate = block_is(block, SLOT_LIVE)      ? ""
                       : block_is(block, SLOT_BUSY)    ? ", being allocated or freed"
                       : is_quarantined(blocks, block) ? ", in the quarantine"
                                                       : ", ready for reuse";
    AUTO_FREE char *site = facts.site ? format_text(", site %08x", facts.site) : copy_text("");
    report->state = block_is(block, SLOT_FREED) ? BLOCK_FREE : BLOCK_IN_USE;
    report->range = (Range){block->start, block_end(block)};
    report->is_exact = true;
    report->remark = format_text("%s%s%s%s", placement_names[facts.placement], site, fate, place_of(block, address));
    name_stacks(blocks, block, &report->allocated, &report->freed, &blocks->subject->notes);
}

static bool explain_pooled(const GuardedBlocks *blocks, Address address, BlockReport *report)
{
    const HeapGraph *graph = &blocks->graph.graph;
    size_t place = graph_nested_after(graph, address);
    if (place == graph->nested_count || graph->nested[place].start > address)
        return false;
    const Declared *entry = blocks->graph.pooled[place];
    *report = (BlockReport){BLOCK_IN_USE, graph->nested[place], .is_exact = true, .remark = copy_text("of a pool")};
    report->allocated = guarded_blocks_stack(blocks, entry->stack, entry->thread, MAX_FRAMES, &blocks->subject->notes);
    return true;
}

bool guarded_blocks_explain(GuardedBlocks *blocks, Address address, BlockReport *report)
{
    *report = (BlockReport){.state = BLOCK_NONE};
    Block here, block;
    if (explain_pooled(blocks, address, report))
        return true;
    if (is_poison(blocks, address)) {
        if (block_of_poison(find_block, &blocks->graph, address, NULL, 0, &block))
            describe(blocks, &block, address, report);
        else
            report->remark = copy_text("poison: a pointer that was loaded from a freed block, which has been reused");
        return true;
    }
    if (!guarded_graph_block_at(&blocks->graph, address, &here))
        return is_in_zones(blocks, address);
    report->is_guard = block_guards(&here, address);
    if (block_nearest_to(&here, address, &block))
        describe(blocks, &block, address, report);
    return true;
}

static bool is_in_use(const Block *block, Address address)
{
    return block_is(block, SLOT_BUSY) || (block_is(block, SLOT_LIVE) && address - block->start < block->size);
}

static bool find_culprit(GuardedBlocks *blocks, const Registers *registers, Incident *incident, Block *block,
                         bool *found)
{
    Address address = incident->address;
    Block here;
    if (is_poison(blocks, address)) {
        *found = block_of_poison(find_block, &blocks->graph, address, registers ? registers->values : NULL,
                                 registers ? REGISTER_COUNT : 0, block);
        incident->kind = KIND_USE_AFTER_FREE;
        incident->noticed = NOTICED_BY_POISON;
        return true;
    }
    bool in_slot = guarded_graph_block_at(&blocks->graph, address, &here);
    if (in_slot ? (registers ? !block_guards(&here, address) : is_in_use(&here, address))
                : !is_in_zones(blocks, address) || mappings_find(&blocks->subject->scene.mappings, address))
        return false;
    *found = in_slot && block_nearest_to(&here, address, block);
    incident->kind = block_access_kind(*found ? block : NULL, address);
    incident->noticed = NOTICED_AT_INSTRUCTION;
    incident->area = *found ? AREA_UNKNOWN : AREA_HEAP;
    return true;
}

bool guarded_blocks_claim_access(GuardedBlocks *blocks, const Registers *registers, Finding *finding)
{
    Block block;
    bool found;
    if (!find_culprit(blocks, registers, &finding->incident, &block, &found))
        return false;
    if (found) {
        finding->incident.block = guarded_blocks_facts(blocks, &block);
        name_stacks(blocks, &block, &finding->stacks[ROLE_ALLOCATED], &finding->stacks[ROLE_FREED], &finding->notes);
    }
    return true;
}
