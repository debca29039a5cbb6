/* The rules about the heap. */
#include "analyze/rules.h"

#include <stdlib.h>

#include "analyze/amounts.h"
#include "footprint/footprint.h"
#include "heap/roots.h"

enum { SHOWN_DAMAGE = 5, SHOWN_LEAKS = 5, SHOWN_OWNERS = 5 };

static Amount amount_of(uint64_t bytes, uint64_t blocks)
{
    Amount amount;
    Writer writer = WRITER_OVER(amount.text);
    leak_amount_write(&writer, &(LeakFacts){.bytes = bytes, .blocks = blocks});
    return amount;
}

/* The shell turns to the managed heap unless it is told otherwise. */
static void say_which_heap(Examination *examination, Finding *finding, const Heap *heap)
{
    if (!examination->managed || heap == examination->managed)
        return;
    add_evidence(examination, finding, copy_text("this is in the native heap"), 0);
    AUTO_FREE char *command = finding->command;
    finding->command = format_text("heap native\n%s", command);
}

static void report_damage(Examination *examination, Heap *heap, const HeapDamage *damage)
{
    bool has_suspect = damage->suspect.start != 0;
    Finding *finding = add_finding(
        examination, KIND_HEAP_CORRUPTION, copy_text(damage->text),
        has_suspect ? format_text("dumpobj %lx", damage->suspect.start) : copy_text("verifyheap"),
        heap == examination->managed ? "look for unsafe code, or a native function, that writes beyond a buffer or "
                                       "keeps its address after the pin has ended"
                                     : "run the program under 'inquest run', which stops at the write that does it");
    say_which_heap(examination, finding, heap);
    finding->incident.address = damage->address;
    finding->incident.has_address = true;
    CLEANUP(block_report_deinit) BlockReport block = {0};
    if (!has_suspect)
        return;
    heap_explain(heap, damage->suspect.start, &block);
    add_evidence(examination, finding,
                 format_text("the suspect is the %lu-byte block at 0x%lx%s%s",
                             damage->suspect.end - damage->suspect.start, damage->suspect.start,
                             block.type ? ", a " : "", block.type ? block.type : ""),
                 0);
    finding->stacks[ROLE_ALLOCATED] = block.allocated;
    finding->stacks[ROLE_FREED] = block.freed;
    block.allocated = block.freed = (CallStack){0};
}

static Error *find_damage(Examination *examination, Heap *heap)
{
    HeapProvider *provider = heap_provider(heap);
    Error *error = heap_verify(heap);
    if (error)
        return error;
    for (size_t i = 0; i < provider->damage.count && i < SHOWN_DAMAGE; i++)
        report_damage(examination, heap, &provider->damage.items[i]);
    if (provider->damage.count > 0)
        return checked(examination, "found in %zu place%s", provider->damage.count,
                       provider->damage.count == 1 ? "" : "s");
    if (provider->why_partial)
        return not_checked(examination, provider->why_partial);
    return heap == examination->managed ? checked(examination, "none")
                                        : checked(examination, "none that %s would show", provider->name);
}

Error *rule_corruption(Examination *examination)
{
    return find_damage(examination, examination->heap);
}

Error *rule_managed_corruption(Examination *examination)
{
    return find_damage(examination, examination->managed);
}

static void report_leak(Examination *examination, BlockGroup *group, LeakClass leak_class)
{
    Finding *finding =
        add_finding(examination, KIND_LEAK,
                    format_text("%s lost%s: %s", amount_of(group->bytes, group->blocks).text,
                                leak_class == LEAK_INDIRECT ? ", which only lost blocks point to" : "", group->name),
                    format_text("dumpobj %lx", group->example),
                    group->allocated.present
                        ? "free these blocks before the last pointer to them is dropped"
                        : "see what they hold; under 'inquest run' the report has the stack that allocated them");
    finding->incident.leak = (LeakFacts){leak_class, group->bytes, group->blocks, false, SOURCE_HEAP};
    finding->incident.address = group->example;
    finding->incident.has_address = true;
    finding->stacks[ROLE_ALLOCATED] = group->allocated;
    group->allocated = (CallStack){0};
    say_which_heap(examination, finding, examination->heap);
    Subject *subject = examination->subject;
    text_list_add_once(
        &subject->notes,
        copy_text(
            "a block seems lost too if its only pointer is in disguise, or is the kernel's to a stack for signals"));
    if (roots_lacking(subject->target))
        text_list_add_once(&subject->notes, copy_text(roots_lacking(subject->target)));
}

static Error *report_leaks(Examination *examination, LeakClass leak_class, BlockGroup *sum)
{
    CLEANUP(block_groups_deinit) BlockGroups groups = {0};
    CLEANUP(block_group_deinit) BlockGroup total = {0};
    Error *error =
        heap_groups(examination->heap, leak_class == LEAK_DIRECT ? BLOCKS_LOST_DIRECTLY : BLOCKS_LOST_INDIRECTLY,
                    SHOWN_LEAKS, &groups, &total);
    VECTOR_EACH (group, &groups)
        report_leak(examination, group, leak_class);
    sum->bytes += total.bytes;
    sum->blocks += total.blocks;
    return error;
}

Error *rule_leaks(Examination *examination)
{
    const HeapProvider *provider = heap_provider(examination->heap);
    VECTOR_EACH (damage, &provider->damage)
        if (damage->cut_walk)
            return not_checked(examination, "part of the heap cannot be read, and may hold the pointers");
    if (provider->why_unjudged)
        return not_checked(examination, provider->why_unjudged);
    BlockGroup sum = {0};
    Error *error = report_leaks(examination, LEAK_DIRECT, &sum);
    if (error || (error = report_leaks(examination, LEAK_INDIRECT, &sum)))
        return error;
    return sum.blocks
               ? checked(examination, "%s in all; %s'dumpheap -dead -stat' lists them",
                         amount_of(sum.bytes, sum.blocks).text, examination->managed ? "after 'heap native', " : "")
               : checked(examination, "none");
}

/* Those of one heap are shown: the one that the shell turns to. */
static Error *find_owners(Examination *examination, Heap *heap)
{
    CLEANUP(heap_owners_deinit) HeapOwners owners = {0};
    Error *error =
        examination->managed && heap != examination->managed ? NULL : heap_owners(heap, SHOWN_OWNERS, &owners);
    VECTOR_EACH (owner, &owners)
        *VECTOR_ADD(&examination->analysis->owners) = (BlockGroup){
            .name = copy_text(owner->name), .blocks = owner->blocks, .bytes = owner->bytes, .example = owner->block};
    uint64_t bytes = 0, blocks = 0;
    VECTOR_EACH (area, &heap_provider(heap)->areas)
        bytes += area->bytes, blocks += area->blocks;
    return error ? error : checked(examination, "%s are in use", amount_of(bytes, blocks).text);
}

Error *rule_owners(Examination *examination)
{
    return find_owners(examination, examination->heap);
}

Error *rule_managed_owners(Examination *examination)
{
    return find_owners(examination, examination->managed);
}

/* What lies at the end of an area can be given back, and is no fragmentation. */
Error *rule_fragmentation(Examination *examination)
{
    uint64_t used = 0, holes = 0, pieces = 0;
    VECTOR_EACH (area, &heap_provider(examination->heap)->areas) {
        used += area->bytes;
        holes += area->free_bytes - min_u64(area->free_bytes, area->free_at_end);
        pieces += area->free_blocks;
    }
    CLEANUP(footprint_deinit) Footprint footprint = {0}; /* free pages may have been given back */
    Error *error =
        holes >= LEAST_WASTE ? footprint_measure(examination->subject, &examination->heap, 1, &footprint) : NULL;
    if (error)
        return error;
    const MemoryAmount *held = &footprint.kinds[MEMORY_HEAP_FREE];
    holes = footprint.has_residence ? min_u64(holes, (uint64_t)(held->resident + held->swapped)) : holes;
    if (holes >= LEAST_WASTE && holes > used) {
        Finding *finding =
            add_finding(examination, KIND_FRAGMENTATION,
                        format_text("%s are free between the blocks of the heap, while only %s are in use",
                                    size_of(holes).text, size_of(used).text),
                        copy_text("eeheap"),
                        "keep long-lived blocks apart from short-lived ones; with glibc, malloc_trim(0) gives whole "
                        "free pages back");
        add_evidence(examination, finding, format_text("the free space is in %lu pieces", pieces), 0);
        if (!footprint.has_residence)
            add_evidence(examination, finding, copy_text("a core does not tell whether its pages were given back"), 0);
        say_which_heap(examination, finding, examination->heap);
    }
    return checked(examination, "%s free between blocks", size_of(holes).text);
}
