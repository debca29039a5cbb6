#include "launch/ledger.h"

#include <stdlib.h>

#include "diagnose/finding.h"

Error *ledger_init(Ledger *ledger, const Options *options, RunResult *result)
{
    *ledger = (Ledger){.result = result, .symbolizer = symbolizer_create(&options->symbols)};
    Error *error = NULL;
    for (size_t i = 0; !error && i < options->suppressions.count; i++)
        error = suppressions_read(&ledger->suppressions, options->suppressions.items[i]);
    return error;
}

void ledger_deinit(Ledger *ledger)
{
    symbolizer_destroy(ledger->symbolizer);
    suppressions_deinit(&ledger->suppressions);
    index_deinit(&ledger->suppressed);
    index_deinit(&ledger->places);
}

static void suppress(Ledger *ledger, Finding *finding)
{
    const LeakFacts *leak = &finding->incident.leak;
    if (finding->incident.kind == KIND_LEAK)
        leak_facts_add(&ledger->suppressed_leaks[leak->leak_class], leak);
    index_intern(&ledger->suppressed, finding->identity, 0);
    finding_deinit(finding);
}

static LedgerEntry entry_for(const Ledger *ledger, const Finding *finding, bool is_new)
{
    return (LedgerEntry){finding, is_new,
                         (uint32_t)min_u64((size_t)(finding - ledger->result->findings.items), NO_TALLY)};
}

LedgerEntry ledger_enter(Ledger *ledger, const Record *record, const Options *options, const TextList *notes)
{
    FindingList *findings = &ledger->result->findings;
    size_t place = index_find(&ledger->places, record->identity);
    if (place != NOT_INDEXED) {
        diagnose_repeat(&findings->items[place], record);
        return entry_for(ledger, &findings->items[place], false);
    }
    Finding finding = diagnose_record(ledger->symbolizer, record, options);
    if (!incident_is_fatal(&finding.incident, true) && suppressions_match(&ledger->suppressions, &finding)) {
        suppress(ledger, &finding);
        return (LedgerEntry){.tally = NO_TALLY};
    }
    VECTOR_EACH (note, notes)
        text_list_add_once(&finding.notes, copy_text(*note));
    if (!options->gdb && !options->production && !options->lacks_debugger)
        diagnose_offer_debugger(&finding);
    finding.log = copy_text(options->log);
    index_intern(&ledger->places, record->identity, findings->count);
    Finding *added = VECTOR_ADD(findings);
    *added = finding;
    return entry_for(ledger, added, true);
}

void ledger_enter_statistics(Ledger *ledger, const Record *record)
{
    RunResult *result = ledger->result;
    if (record->statistics.ranking == RANKING_NONE) {
        *VECTOR_ADD(&result->statistics) = (ProcessStatistics){
            .pid = record->pid, .program = copy_text(record->program), .totals = record->statistics};
        return;
    }
    for (size_t i = result->statistics.count; i-- > 0;) {
        if (result->statistics.items[i].pid == record->pid) {
            CLEANUP(text_list_deinit) TextList notes = {0};
            *VECTOR_ADD(&result->statistics.items[i].ranked) =
                (RankedSite){record->statistics, symbolize_stack(ledger->symbolizer, &record->stacks[ROLE_ALLOCATED],
                                                                 record->modules, record->pid, &notes)};
            return;
        }
    }
}

static int compare_processes(const void *left, const void *right)
{
    uint64_t a = ((const ProcessStatistics *)left)->totals.figures[FIGURE_ALLOCATIONS],
             b = ((const ProcessStatistics *)right)->totals.figures[FIGURE_ALLOCATIONS];
    return (a < b) - (a > b);
}

static int compare_leaks(const void *left, const void *right)
{
    const Finding *a = left, *b = right;
    int order = leak_facts_compare(&a->incident.leak, &b->incident.leak);
    uint64_t left_count = a->incident.leak.blocks, right_count = b->incident.leak.blocks;
    if (a->incident.kind == KIND_FD_LEAK || b->incident.kind == KIND_FD_LEAK)
        order = a->incident.kind != b->incident.kind ? (int)a->incident.kind - (int)b->incident.kind
                                                     : (left_count < right_count) - (left_count > right_count);
    return order ? order : (a->identity > b->identity) - (a->identity < b->identity);
}

/* Indirect leaks go with the direct ones that hold them, once all of those are suppressed. */
static void order_findings(Ledger *ledger, bool drop_indirect)
{
    RunResult *result = ledger->result;
    VECTOR(Finding) leaks = {0};
    size_t kept = 0;
    VECTOR_EACH (finding, &result->findings) {
        if (!kind_is_leak(finding->incident.kind))
            result->findings.items[kept++] = *finding;
        else if (drop_indirect && finding->incident.leak.leak_class == LEAK_INDIRECT)
            suppress(ledger, finding);
        else
            *VECTOR_ADD(&leaks) = *finding;
    }
    if (leaks.count > 0)
        qsort(leaks.items, leaks.count, sizeof *leaks.items, compare_leaks);
    VECTOR_EACH (leak, &leaks)
        result->findings.items[kept++] = *leak;
    result->findings.count = kept;
    free(leaks.items);
}

static LeakFacts remaining(const Ledger *ledger, const ServerTotals *totals, LeakClass leak_class)
{
    uint64_t bytes = totals->counters[COUNTER_LEAK_BYTES + leak_class],
             blocks = totals->counters[COUNTER_LEAK_BLOCKS + leak_class];
    const LeakFacts *suppressed = &ledger->suppressed_leaks[leak_class];
    return (LeakFacts){leak_class, bytes - min_u64(bytes, suppressed->bytes),
                       blocks - min_u64(blocks, suppressed->blocks), false, SOURCE_HEAP};
}

void ledger_close(Ledger *ledger, const ServerTotals *totals)
{
    RunResult *result = ledger->result;
    for (size_t i = 0; i < result->findings.count && i < CHANNEL_TALLIES; i++)
        result->findings.items[i].count += totals->tallies[i];
    order_findings(ledger, ledger->suppressed_leaks[LEAK_DIRECT].blocks > 0 &&
                               remaining(ledger, totals, LEAK_DIRECT).blocks == 0);
    for (LeakClass leak_class = 0; leak_class < LEAK_CLASS_COUNT; leak_class++)
        result->leak_totals[leak_class] = remaining(ledger, totals, leak_class);
    result->suppressed = ledger->suppressed.count;
    if (result->statistics.count > 0)
        qsort(result->statistics.items, result->statistics.count, sizeof(ProcessStatistics), compare_processes);
}
