#include "report/json.h"

#include "base/system.h"
#include "report/json_parts.h"

static json_t *add_block(json_t *finding, const char *key, const BlockFacts *block)
{
    json_t *object = add_object(finding, key);
    set_address(object, "address", block->address);
    set_number(object, "size", block->size);
    if (block->site)
        json_object_set_new(object, "site", json_sprintf("%08x", block->site));
    set_text(object, "placement", placement_names[block->placement]);
    set_text(object, "family", family_names[block->family]);
    set_flag(object, "freed", block->freed);
    return object;
}

static void set_amount(json_t *object, const LeakFacts *leak)
{
    set_number(object, "bytes", leak->bytes);
    set_number(object, "blocks", leak->blocks);
    if (leak->uniform && leak->blocks > 0)
        set_number(object, "each", leak->bytes / leak->blocks);
}

static void fill_incident(json_t *object, const Incident *incident)
{
    set_text(object, "kind", kind_names[incident->kind]);
    set_text(object, "problem", incident->problem ? problem_names[incident->problem] : NULL);
    if (incident->kind == KIND_FD_LEAK)
        set_number(object, "descriptors", incident->leak.blocks);
    set_text(object, "access", incident->access != ACCESS_UNKNOWN ? access_names[incident->access] : NULL);
    set_text(object, "noticed", kind_is_heap_error(incident->kind) ? noticed_names[incident->noticed] : NULL);
    set_text(object, "area", incident->area != AREA_UNKNOWN ? area_names[incident->area] : NULL);
    if (incident->has_address)
        set_address(object, "address", incident->address);
    if (incident->length)
        set_number(object, "length", incident->length);
    if (incident->kind == KIND_LEAK) {
        set_text(object, "class",
                 incident->leak.leak_class != LEAK_UNJUDGED ? leak_class_names[incident->leak.leak_class] : NULL);
        set_text(object, "source", source_names[incident->leak.source]);
        set_amount(object, &incident->leak);
    }
    if (incident->kind == KIND_OUT_OF_MEMORY)
        set_number(object, "bytes", incident->leak.bytes);
    if (incident->signal) {
        char name[32];
        Writer writer = WRITER_OVER(name);
        signal_name(&writer, incident->signal);
        set_text(object, "signal", name);
    }
    if (incident->kind == KIND_MISMATCHED_FREE) {
        set_text(object, "released_as", family_names[incident->released_as]);
        if (incident->released_as == incident->block.family)
            set_number(object, "declared_size", incident->declared_size);
    }
    json_t *block = incident->block.address ? add_block(object, "block", &incident->block) : NULL;
    int64_t offset;
    if (incident_offset(incident, &offset))
        json_object_set_new(block, "offset", json_integer(offset));
    if (incident->neighbour.address)
        add_block(object, "neighbour", &incident->neighbour);
}

static void fill_growth(json_t *object, const Finding *finding)
{
    json_object_set_new(object, "bytes", json_integer(finding->growth.bytes));
    json_object_set_new(object, "blocks", json_integer(finding->growth.blocks));
    if ((uint64_t)finding->growth.bytes !=
        (uint64_t)finding->growth.blocks * (uint64_t)json_integer_value(json_object_get(object, "each")))
        json_object_del(object, "each");
    set_amount(add_object(object, "now"), &finding->incident.leak);
    json_t *history = add_array(object, "history");
    VECTOR_EACH (amount, &finding->growth.history)
        json_array_append_new(history, json_integer((json_int_t)*amount));
}

static void fill_thread(json_t *object, const ThreadState *thread, bool crashed)
{
    set_number(object, "tid", (uint64_t)thread->stack.tid);
    set_text(object, "name", thread->stack.thread_name);
    set_flag(object, "crashed", crashed);
    json_t *registers = add_object(object, "registers");
    for (size_t i = 0; i < RECORDED_REGISTERS; i++)
        set_address(registers, register_names[i], thread->registers[i]);
    add_frames(object, "frames", &thread->stack);
    set_text(object, "end", stack_end_names[thread->stack.end]);
}

static void fill_crash(json_t *object, const Crash *crash)
{
    const CrashFacts *facts = &crash->facts;
    set_text(object, "cause", crash->cause);
    set_text(object, "message", facts->message);
    set_text(object, "exception", facts->exception);
    set_flag(object, "handled", facts->handled);
    if (facts->sender)
        set_number(object, "sender", (uint64_t)facts->sender);
    if (facts->mapped == MAPPED_NOTHING)
        json_object_set_new(object, "mapping", json_null());
    if (facts->mapped == MAPPED_SOMETHING) {
        json_t *mapping = add_object(object, "mapping");
        set_address(mapping, "start", facts->mapping.start);
        set_address(mapping, "end", facts->mapping.end);
        set_text(mapping, "permissions", facts->permissions);
        set_text(mapping, "path", facts->path && *facts->path ? facts->path : NULL);
    }
    json_t *threads = add_array(object, "all_threads");
    VECTOR_EACH (thread, &crash->threads)
        fill_thread(add_object(threads, NULL), thread, thread == crash->threads.items);
    if (crash->missing_threads)
        set_number(object, "missing_threads", crash->missing_threads);
}

static void fill_lock(json_t *object, const Lock *lock)
{
    set_text(object, "kind", wait_kind_names[lock->kind]);
    set_text(object, "name", lock->name);
    if (lock->address)
        set_address(object, "address", lock->address);
    set_text(object, "held_by", holder_names[lock->holder_kind]);
    if (lock->holder)
        set_number(object, "holder_id", (uint64_t)lock->holder);
    json_t *waiters = add_array(object, "waiters");
    VECTOR_EACH (tid, &lock->waiters)
        json_array_append_new(waiters, json_integer(*tid));
}

static void fill_evidence(json_t *object, const Finding *finding)
{
    json_t *locks = finding->locks.count ? add_array(object, "locks") : NULL,
           *all = finding->evidence.count ? add_array(object, "evidence") : NULL;
    VECTOR_EACH (lock, &finding->locks)
        fill_lock(add_object(locks, NULL), lock);
    VECTOR_EACH (evidence, &finding->evidence) {
        json_t *item = add_object(all, NULL);
        set_text(item, "text", evidence->text);
        if (!evidence->stack.present)
            continue;
        if (evidence->stack.tid)
            set_number(item, "tid", (uint64_t)evidence->stack.tid);
        set_text(item, "name", evidence->stack.thread_name);
        add_frames(item, "frames", &evidence->stack);
        set_text(item, "end", stack_end_names[evidence->stack.end]);
    }
    set_text(object, "command", finding->command);
}

void fill_finding(json_t *object, const Finding *finding)
{
    fill_incident(object, &finding->incident);
    if (finding->growth.history.count > 0)
        fill_growth(object, finding);
    set_text(object, "verdict", finding->verdict);
    if (finding->pid)
        set_number(object, "pid", (uint64_t)finding->pid);
    set_text(object, "program", finding->program);
    set_number(object, "count", finding->count);
    json_t *stacks = add_object(object, "stacks"), *threads = add_object(object, "threads"),
           *ends = add_object(object, "stack_ends");
    for (StackRole role = 0; role < ROLE_COUNT; role++) {
        const CallStack *stack = &finding->stacks[role];
        if (!stack->present)
            continue;
        add_frames(stacks, role_names[role], stack);
        set_text(ends, role_names[role], stack_end_names[stack->end]);
        if (stack->tid) {
            json_t *thread = add_object(threads, role_names[role]);
            set_number(thread, "tid", (uint64_t)stack->tid);
            set_text(thread, "name", stack->thread_name);
        }
    }
    add_notes(object, &finding->notes);
    if (finding->crash.cause)
        fill_crash(object, &finding->crash);
    fill_evidence(object, finding);
    set_text(object, "rerun", finding->rerun);
    set_text(object, "next", finding->next);
}

static void fill_summary(json_t *object, const RunResult *result)
{
    set_number(object, "status", (uint64_t)result->status);
    set_number(object, "program_status", (uint64_t)result->program_status);
    set_number(object, "processes", result->processes);
    set_number(object, "blocks", result->blocks);
    set_number(object, "paged_blocks", result->paged_blocks);
    set_number(object, "focused_blocks", result->focused_blocks);
    set_number(object, "guards_refused", result->guards_refused);
    set_number(object, "suppressed", result->suppressed);
    set_number(object, "leak_checks", result->leak_checks);
    set_number(object, "failed_leak_checks", result->failed_leak_checks);
    json_t *leaks = result->leak_checks > 0 ? add_object(object, "leaks") : NULL;
    for (LeakClass leak_class = 0; leaks && leak_class < LEAK_UNJUDGED; leak_class++)
        set_amount(add_object(leaks, leak_class_names[leak_class]), &result->leak_totals[leak_class]);
    set_flag(object, "left_running", result->left_running);
}

/* There may be very many findings, so only one at a time is built. */
void begin_document(FILE *stream, const FindingList *findings, json_t *rest)
{
    fprintf(stream, "{\n  \"format\": %d,\n  \"findings\": [", JSON_FORMAT);
    const char *separator = "";
    VECTOR_EACH (finding, findings) {
        json_t *object = json_object();
        fill_finding(object, finding);
        if (kind_is_note(finding->incident.kind)) {
            json_t *notes = json_object_get(rest, "load_failures");
            json_array_append_new(notes ? notes : add_array(rest, "load_failures"), object);
            continue;
        }
        fputs(separator, stream);
        write_indented(stream, object, 0);
        separator = ", ";
    }
    fputs("],", stream);
    write_indented(stream, rest, JSON_EMBED);
}

void write_document(FILE *stream, const FindingList *findings, json_t *rest)
{
    begin_document(stream, findings, rest);
    fputs("}\n", stream);
}

static void set_figures(json_t *object, const Statistics *statistics, size_t count)
{
    for (Figure figure = 0; figure < count; figure++)
        set_number(object, figure_names[figure], statistics->figures[figure]);
}

static void fill_statistics(json_t *object, const ProcessStatistics *process)
{
    set_number(object, "pid", (uint64_t)process->pid);
    set_text(object, "program", process->program);
    set_figures(object, &process->totals, FIGURE_COUNT);
    set_number(object, "allocations_per_second", statistics_rate(&process->totals, FIGURE_ALLOCATIONS));
    set_number(object, "frees_per_second", statistics_rate(&process->totals, FIGURE_FREES));
    json_t *sizes = add_array(object, "sizes");
    for (size_t i = 0; i < SIZE_BUCKETS; i++)
        if (process->totals.sizes[i] > 0)
            json_array_append_new(sizes, json_pack("{sIsI}", "up_to", (json_int_t)1 << (i + FIRST_BUCKET_SHIFT),
                                                   "allocations", (json_int_t)process->totals.sizes[i]));
    for (Ranking ranking = RANKING_PEAK; ranking < RANKING_COUNT; ranking++)
        add_array(object, ranking_names[ranking]);
    VECTOR_EACH (ranked, &process->ranked) {
        json_t *entry = add_object(json_object_get(object, ranking_names[ranked->statistics.ranking]), NULL);
        json_object_set_new(entry, "site", json_sprintf("%08x", ranked->statistics.site));
        set_figures(entry, &ranked->statistics, SITE_FIGURES);
        add_frames(entry, "frames", &ranked->stack);
    }
}

void json_write_run(FILE *stream, const RunResult *result)
{
    json_t *root = json_object(), *unchecked = add_array(root, "unchecked");
    VECTOR_EACH (program, &result->unchecked) {
        json_t *object = add_object(unchecked, NULL);
        set_text(object, "program", program->program);
        set_text(object, "reason", obstacle_names[program->obstacle]);
        set_text(object, "message", program->message);
    }
    json_t *statistics = result->statistics.count > 0 ? add_array(root, "statistics") : NULL;
    VECTOR_EACH (process, &result->statistics)
        fill_statistics(add_object(statistics, NULL), process);
    fill_summary(add_object(root, "summary"), result);
    write_document(stream, &result->findings, root);
}

void json_write_holdings(FILE *stream, const Holdings *holdings)
{
    json_t *root = json_object(), *summary = add_object(root, "summary");
    set_text(root, "verdict", holdings->verdict);
    if (holdings->pid)
        set_number(root, "pid", (uint64_t)holdings->pid);
    set_text(root, "program", holdings->program);
    if (holdings->time)
        set_number(root, "time", holdings->time / NANOSECONDS);
    set_number(summary, "snapshots", holdings->snapshots);
    set_number(summary, "stacks", holdings->stacks);
    for (Source source = 0; source < SOURCE_COUNT; source++)
        set_amount(add_object(summary, source_names[source]), &holdings->totals[source]);
    if (holdings->pause)
        set_number(root, "pause_ns", holdings->pause);
    set_flag(summary, "cut_short", holdings->cut_short);
    add_notes(root, &holdings->notes);
    set_text(root, "next", holdings->next);
    write_document(stream, &holdings->findings, root);
}
