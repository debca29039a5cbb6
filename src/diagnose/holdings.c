#include "diagnose/holdings.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const Snapshot *snapshots;
    size_t count;
    const Ranker *ranker;
} Series;

typedef struct {
    const SnapshotGroup *group; /* of the last snapshot */
    int64_t score;
    int64_t tie_breaker;
} Candidate;

static const Snapshot *last_of(const Series *series)
{
    return &series->snapshots[series->count - 1];
}

static LeakFacts facts_in(const Snapshot *snapshot, const SnapshotGroup *group)
{
    const SnapshotGroup *found = snapshot_find(snapshot, group->identity);
    return found ? found->facts : (LeakFacts){0};
}

static int64_t measure(LeakFacts facts, bool by_count)
{
    return (int64_t)min_u64(by_count ? facts.blocks : facts.bytes, INT64_MAX - 1);
}

static int compare_steps(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* The median step is positive only if the stack grew in most intervals, and one great jump does not raise it. */
static Candidate score(const Series *series, const SnapshotGroup *group, int64_t *steps)
{
    bool by_count = series->ranker->by_count;
    if (series->count == 1)
        return (Candidate){group, measure(group->facts, by_count) + 1, measure(group->facts, !by_count)};
    int64_t growth = 0, before = 0;
    for (size_t i = 0; i < series->count; i++) {
        if (series->snapshots[i].cut_short && !snapshot_find(&series->snapshots[i], group->identity))
            return (Candidate){0};
        int64_t now = measure(facts_in(&series->snapshots[i], group), by_count);
        if (i > 0)
            growth += steps[i - 1] = now - before;
        before = now;
    }
    qsort(steps, series->count - 1, sizeof *steps, compare_steps);
    return (Candidate){group, growth > 0 ? steps[(series->count - 2) / 2] : 0, growth};
}

static int compare_candidates(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;
    int order = compare_steps(&b->score, &a->score);
    order = order ? order : compare_steps(&b->tie_breaker, &a->tie_breaker);
    return order ? order : (a->group->identity > b->group->identity) - (a->group->identity < b->group->identity);
}

static void write_change(Writer *writer, int64_t change, const char *noun)
{
    writer_char(writer, change < 0 ? '-' : '+');
    writer_count(writer, change < 0 ? -(uint64_t)change : (uint64_t)change, noun, "s");
}

static void write_growth(Writer *writer, const Growth *growth, const LeakFacts *now)
{
    write_change(writer, growth->bytes, "byte");
    writer_text(writer, " and ");
    write_change(writer, growth->blocks, now->source == SOURCE_MAPPED ? "mapping" : "block");
    size_t rises = 0, count = growth->history.count;
    for (size_t i = 1; i < count; i++)
        rises += growth->history.items[i] > growth->history.items[i - 1];
    if (count > 2)
        writer_format(writer, ", rising in %zu of %zu intervals", rises, count - 1);
    writer_text(writer, "; now ");
}

static Growth growth_of(const Series *series, const SnapshotGroup *group)
{
    LeakFacts first = facts_in(series->snapshots, group);
    Growth growth = {.bytes = measure(group->facts, false) - measure(first, false),
                     .blocks = measure(group->facts, true) - measure(first, true)};
    for (size_t i = 0; i < series->count; i++)
        *VECTOR_ADD(&growth.history) =
            (uint64_t)measure(facts_in(&series->snapshots[i], group), series->ranker->by_count);
    return growth;
}

static Finding finding_for(const Series *series, const SnapshotGroup *group, Symbolizer *symbolizer, int live_pid,
                           TextList *notes)
{
    const Snapshot *snapshot = last_of(series);
    Finding finding = {.incident = {.kind = KIND_LEAK, .noticed = NOTICED_IN_CALL, .leak = group->facts},
                       .pid = snapshot->pid,
                       .program = copy_text(snapshot->program),
                       .identity = group->identity,
                       .count = 1};
    char verdict[512];
    Writer writer = WRITER_OVER(verdict);
    if (series->count > 1) {
        finding.growth = growth_of(series, group);
        write_growth(&writer, &finding.growth, &group->facts);
    }
    incident_verdict(&writer, &finding.incident);
    finding.verdict = copy_text(verdict);

    static RecordStack stack;
    stack.present = true;
    stack.end = group->end;
    stack.count = group->frame_count;
    for (size_t i = 0; i < stack.count; i++)
        stack.frames[i] = snapshot->frames.items[group->first_frame + i];
    if (series->ranker->managed)
        managed_code_name_stack(series->ranker->managed, &stack);
    finding.stacks[ROLE_ALLOCATED] = symbolize_stack(symbolizer, &stack, snapshot->modules.items, live_pid, notes);
    return finding;
}

static void write_total_growth(Writer *writer, const Snapshot *first, const Snapshot *last)
{
    static const char *const names[] = {"the heap", "mappings", "pools"};
    for (Source source = 0; source < SOURCE_COUNT && first->has_totals && last->has_totals; source++) {
        int64_t change = measure(last->totals[source], false) - measure(first->totals[source], false);
        if (source == SOURCE_HEAP || change != 0) {
            writer_format(writer, "%s %s ", source == SOURCE_HEAP ? ";" : ",", names[source]);
            write_change(writer, change, "byte");
        }
    }
}

static char *verdict_for(const Series *series, size_t stacks)
{
    const Snapshot *first = series->snapshots, *last = last_of(series);
    char verdict[1024];
    Writer writer = WRITER_OVER(verdict);
    if (series->count == 1 && series->ranker->lost && stacks == 0 && !last->cut_short)
        return copy_text("no blocks are lost");
    if (series->count == 1) {
        writer_format(&writer, "%s: %s", series->ranker->lost ? "lost" : "in use", last->has_totals ? "" : "at least ");
        source_totals_write(&writer, last->totals);
        writer_text(&writer, last->cut_short ? "; from at least " : "; from ");
        writer_count(&writer, stacks, "stack", "s");
        return copy_text(verdict);
    }
    writer_count(&writer, stacks, "stack", "s");
    writer_text(&writer, series->ranker->lost ? " lost more" : " grew");
    if (series->count > 2)
        writer_format(&writer, " steadily over %zu snapshots", series->count);
    if (first->time && last->time > first->time) {
        writer_text(&writer, " in ");
        writer_duration(&writer, last->time - first->time);
    }
    write_total_growth(&writer, first, last);
    return copy_text(verdict);
}

static char *next_step(const Series *series, size_t stacks, int live_pid)
{
    if (series->ranker->lost)
        return copy_text(stacks ? "find where the last pointer to such a block is dropped, and free it there"
                                : "if it grows all the same, it is hoarding: save a snapshot with -o FILE, and later "
                                  "compare with --since FILE");
    if (series->count == 1)
        return live_pid ? format_text("to see what grows, save a snapshot with -o FILE and later run 'inquest leaks %d "
                                      "--since FILE'",
                                      live_pid)
                        : copy_text("to see what grows, give two or more snapshots");
    return copy_text(
        stacks == 0
            ? "compare over a longer time, under load"
            : "a cache that is filling grows too; 'inquest leaks PID --lost' tells which blocks nothing points to");
}

static void add_notes(const Series *series, Holdings *holdings)
{
    const Snapshot *last = last_of(series);
    for (const Snapshot *snapshot = series->snapshots; snapshot <= last; snapshot++) {
        VECTOR_EACH (note, &snapshot->notes)
            text_list_add_once(&holdings->notes, copy_text(*note));
        holdings->cut_short |= snapshot->cut_short;
        if (snapshot->cut_short && snapshot != last)
            text_list_add_once(
                &holdings->notes,
                format_text("stacks that %s lacks are left out, as their growth is unknown", snapshot->name));
        if (snapshot->pid && last->pid && snapshot->pid != last->pid)
            text_list_add_once(&holdings->notes,
                               format_text("%s is of another process (%d); stacks match only within one build",
                                           snapshot->name, snapshot->pid));
    }
    if (series->count == 2 && last->time && series->snapshots->time > last->time)
        text_list_add_once(&holdings->notes, format_text("%s was taken after %s", series->snapshots->name, last->name));
    if (last->sampled)
        text_list_add_once(
            &holdings->notes,
            copy_text("the program runs with --production, so only a small sample of its blocks is known"));
    if (last->own_malloc)
        text_list_add_once(&holdings->notes,
                           copy_text("the program has a malloc of its own, so only its mappings and pools are listed"));
}

Holdings diagnose_holdings(Symbolizer *symbolizer, const Snapshot *snapshots, size_t count, int live_pid,
                           const Ranker *ranker)
{
    const Series series = {snapshots, count, ranker};
    const Snapshot *last = last_of(&series);
    Holdings holdings = {.snapshots = count, .pid = last->pid, .program = copy_text(last->program), .time = last->time};
    memcpy(holdings.totals, last->totals, sizeof holdings.totals);
    add_notes(&series, &holdings);

    AUTO_FREE Candidate *candidates = allocate(last->groups.count, sizeof *candidates);
    AUTO_FREE int64_t *steps = allocate(count, sizeof *steps);
    VECTOR_EACH (group, &last->groups) {
        candidates[holdings.stacks] = score(&series, group, steps);
        holdings.stacks += candidates[holdings.stacks].score > 0;
    }
    qsort(candidates, holdings.stacks, sizeof *candidates, compare_candidates);
    for (size_t i = 0; i < holdings.stacks && (i < ranker->top || ranker->top == 0); i++)
        *VECTOR_ADD(&holdings.findings) =
            finding_for(&series, candidates[i].group, symbolizer, live_pid, &holdings.notes);
    holdings.verdict = verdict_for(&series, holdings.stacks);
    holdings.next = next_step(&series, holdings.stacks, live_pid);
    return holdings;
}
