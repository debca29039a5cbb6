#include "diagnose/finding.h"

#include <stdlib.h>

#include "diagnose/crash.h"
#include "diagnose/focus.h"
#include "diagnose/mentions.h"

static const char *advice_for(const Incident *incident)
{
    if (incident->problem)
        return problem_facts[incident->problem].advice;
    switch (incident->kind) {
    case KIND_HEAP_OVERFLOW:
        return incident->noticed == NOTICED_IN_CALL && incident->access == ACCESS_READ && !incident->length
                   ? "see that the string or data ends within the block; is there room for its terminator?"
                   : "compare the size that was allocated with the index or length at the access";
    case KIND_HEAP_UNDERFLOW:
        return "look for a negative index, or a pointer that was moved back too far, at the access";
    case KIND_USE_AFTER_FREE:
        return "find the pointer that outlived the free: free the block later, or clear that pointer when freeing";
    case KIND_DOUBLE_FREE:
        return "decide which of the two frees owns the block, and remove the other";
    case KIND_INVALID_FREE:
        return incident->block.address ? "free the pointer that the allocation returned, not one that has been moved"
                                       : "free only pointers that came from the allocator; see where this one was set";
    case KIND_MISMATCHED_FREE:
        return incident->released_as == incident->block.family
                   ? "if it is deleted through a pointer to a base class, give that class a virtual destructor"
                   : "pair malloc with free, new with delete, and new[] with delete[]";
    case KIND_OUT_OF_MEMORY:
        return "see whether the size asked for is sane; if it is, look at the largest holders, which follow";
    case KIND_LEAK:
        if (incident->leak.leak_class == LEAK_UNJUDGED)
            return "see whether the program needs this many at once";
        return incident->leak.leak_class == LEAK_DIRECT
                   ? "find where the last pointer to such a block is dropped, and free it there"
               : incident->leak.leak_class == LEAK_INDIRECT
                   ? "fix the direct leak that holds these first"
                   : "this is harmless unless it grows for as long as the program runs";
    default:
        return "the block is long gone, or the index is far off; rerun with a larger --quarantine to tell which";
    }
}

static char *rerun_options(const Incident *incident, const Options *options)
{
    bool imprecise = incident_seen_late(incident) || incident->noticed == NOTICED_BY_POISON;
    if (!imprecise || !incident->block.site)
        return NULL;
    bool needs_quarantine = incident->kind == KIND_USE_AFTER_FREE && options->quarantine == 0;
    return format_text("--focus %08x%s%s", incident->block.site, incident_guard_options(incident),
                       needs_quarantine ? " --quarantine 16M" : "");
}

static char *next_step(const Finding *finding, const Options *options)
{
    const Incident *incident = &finding->incident;
    if (incident->noticed == NOTICED_BY_POISON && !incident->block.address)
        return copy_text("rerun with a larger --quarantine, so that the block is still known");
    if (!finding->rerun)
        return copy_text(advice_for(incident));
    const char *goal = incident->noticed == NOTICED_BY_POISON ? "where the pointer is loaded" : "at the bad write";
    AUTO_FREE char *pattern = focus_pattern_for(&finding->stacks[ROLE_ALLOCATED]);
    const char *how = options->production ? "rerun without --production and with" : "rerun with";
    return pattern ? format_text("%s %s to stop %s; after a rebuild, name the site as --focus %s", how, finding->rerun,
                                 goal, pattern)
                   : format_text("%s %s to stop %s", how, finding->rerun, goal);
}

static void write_verdict(Finding *finding, const char *message)
{
    char verdict[4 * KIB];
    Writer writer = WRITER_OVER(verdict);
    record_write_verdict(&writer, &finding->incident, message);
    free(finding->verdict);
    finding->verdict = copy_text(verdict);
}

void diagnose_repeat(Finding *finding, const Record *record)
{
    finding->count++;
    leak_facts_add(&finding->incident.leak, &record->incident.leak);
    if (kind_is_leak(finding->incident.kind))
        write_verdict(finding, record->message);
}

static void find_words(Finding *finding, const char *message, const Options *options)
{
    write_verdict(finding, message);
    finding->rerun = rerun_options(&finding->incident, options);
    finding->next =
        kind_is_crash(finding->incident.kind) ? copy_text(crash_advice(finding, options)) : next_step(finding, options);
}

void diagnose_words(Finding *finding, const Options *options)
{
    find_words(finding, NULL, options);
}

Finding diagnose_record(Symbolizer *symbolizer, const Record *record, const Options *options)
{
    Finding finding = {.incident = record->incident,
                       .pid = record->pid,
                       .program = copy_text(record->program),
                       .identity = record->identity,
                       .time = record->time,
                       .count = 1};
    const BlockFacts *neighbour = &record->incident.neighbour;
    if (neighbour->address)
        text_list_add_once(&finding.notes,
                           format_text("an underflow of the next block (%lu bytes at 0x%lx) would look the same; "
                                       "--focus %08x --underrun tests that",
                                       neighbour->size, neighbour->address, neighbour->site));
    for (StackRole role = 0; role < ROLE_COUNT; role++)
        finding.stacks[role] = symbolize_stack(symbolizer, &record->stacks[role], record->modules, record->pid,
                                               role == ROLE_NEIGHBOUR ? NULL : &finding.notes);
    if (kind_is_crash(record->incident.kind))
        diagnose_crash(symbolizer, record, &finding);
    for (size_t i = 0; i < record->evidence_count; i++)
        *VECTOR_ADD(&finding.evidence) = (Evidence){
            name_mentions(symbolizer, record, record->evidence[i].text),
            symbolize_stack(symbolizer, &record->evidence[i].stack, record->modules, record->pid, &finding.notes)};
    AUTO_FREE char *message = name_mentions(symbolizer, record, record->message ? record->message : "");
    find_words(&finding, message, options);
    return finding;
}

void diagnose_offer_debugger(Finding *finding)
{
    if (finding->rerun || kind_is_leak(finding->incident.kind) || kind_is_note(finding->incident.kind) ||
        incident_seen_late(&finding->incident))
        return;
    AUTO_FREE char *advice = finding->next;
    finding->next = format_text("%s; add --gdb to stop here in a debugger", advice);
}
