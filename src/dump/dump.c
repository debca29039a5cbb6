#include "dump/dump.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "dump/headers.h"
#include "target/fork.h"
#include "target/proc.h"

/* A dump in the making. */
typedef struct {
    const Target *target;
    MappingList mappings;
    ModuleList modules;
    RegionList regions;
    SavedThreads threads;
    OuterRoots outer_roots;
    MemorySource memory;
    char *headers;
    size_t headers_size;
} Draft;

static Error *draft_init(Draft *draft, const Target *target)
{
    *draft = (Draft){.target = target, .memory.target = target};
    Error *error = target_mappings(target, &draft->mappings);
    if (!error)
        modules_list(target, &draft->mappings, &draft->modules);
    return error;
}

static void draft_deinit(Draft *draft)
{
    mappings_deinit(&draft->mappings);
    modules_deinit(&draft->modules);
    free(draft->regions.items);
    saved_threads_deinit(&draft->threads);
    free(draft->outer_roots.kernel_words.items);
    memory_source_deinit(&draft->memory);
    free(draft->headers);
}

static void find_inner_ids(Draft *draft)
{
    bool nested = proc_inner_id(target_pid(draft->target)) != 0;
    VECTOR_EACH (thread, &draft->threads)
        thread->label.inner_tid = nested ? proc_inner_id(thread->label.tid) : 0;
}

static Error *make_headers(Draft *draft, int first_tid, siginfo_t signal)
{
    CoreContents contents = {draft->target,       &draft->mappings, &draft->regions, &draft->threads,
                             &draft->outer_roots, first_tid,        signal};
    draft->headers = headers_make(&contents, &draft->headers_size);
    return draft->headers ? NULL : error_create(ENOMEM, "cannot make the dump");
}

static void write_draft(Draft *draft, DumpOutput *output)
{
    dump_output_write(output, draft->headers, draft->headers_size);
    memory_source_write(&draft->memory, &draft->regions, output);
}

static void read_name(int tid, char name[THREAD_NAME_BYTES])
{
    AUTO_FREE char *path = format_text("/proc/%d/comm", tid);
    char text[THREAD_NAME_BYTES + 1];
    long length = system_read_file(path, text, sizeof text);
    if (length > 0)
        memcpy(name, text, (size_t)length - 1);
}

/* The vector registers beyond SSE are left out of a mini dump. */
static void save_thread(SavedThreads *threads, const TargetThread *stopped, bool mini)
{
    SavedThread thread = {.label = {.tid = stopped->tid, .known_registers = stopped->registers.known}};
    if (!thread_save(stopped->tid, thread.registers))
        return;
    uint64_t vectors[MAX_VECTOR_STATE_BYTES / sizeof(uint64_t)];
    thread.vector_bytes = min_u64(thread_read_vectors(stopped->tid, vectors), mini ? sizeof(elf_fpregset_t) : SIZE_MAX);
    thread.vectors = memcpy(allocate(thread.vector_bytes, 1), vectors, thread.vector_bytes);
    read_name(stopped->tid, thread.label.name);
    *VECTOR_ADD(threads) = thread;
}

typedef struct {
    Tracer *tracer;
    const DumpRequest *request;
    DumpOutput *output;
    Target *reopened; /* after an exec */
    Draft draft;
    Fork fork;
    bool written;
} Job;

static SavedThread *find_thread(const Job *job, int tid)
{
    VECTOR_EACH (thread, &job->draft.threads)
        if (tid == (job->request->inner_ids && thread->label.inner_tid ? thread->label.inner_tid : thread->label.tid))
            return thread;
    return NULL;
}

static Error *describe(Job *job, const ThreadList *threads)
{
    const DumpRequest *request = job->request;
    Draft *draft = &job->draft;
    VECTOR_EACH (thread, threads)
        save_thread(&draft->threads, thread, request->mini);
    find_inner_ids(draft);
    for (size_t i = 0; i < request->place_count; i++) {
        SavedThread *thread = find_thread(job, request->places[i].tid);
        if (!thread)
            continue;
        thread_replace_saved(&request->places[i].registers, thread->registers);
        thread->vector_bytes = 0; /* they are the handler's */
    }
    const SavedThread *first = find_thread(job, request->first_tid);
    return first ? make_headers(draft, first->label.tid, request->signal)
                 : make_headers(draft, target_pid(draft->target), (siginfo_t){0});
}

/* Only SIGKILL can end a stopped process, and then what was read of it since may be zeros. */
static Error *check_alive(const Job *job, const ThreadList *threads)
{
    elf_gregset_t registers;
    int tid = threads->items[0].tid;
    return thread_save(tid, registers) && !proc_has_signal(tid, "ShdPnd", SIGKILL)
               ? NULL
               : error_create(0, "process %d was killed before its dump was complete", target_pid(job->draft.target));
}

static Error *check_inheritance(const Draft *draft)
{
    int pid = target_pid(draft->target);
    uint64_t bytes = 0;
    VECTOR_EACH (region, &draft->regions) {
        if (region->inheritance == INHERIT_ON_REQUEST)
            return error_create(0, "cannot use --fork on process %d: it uses userfaultfd; leave out --fork", pid);
        if (region->inheritance != INHERIT_COPY && region->keeping != KEEP_NOTHING)
            bytes += region->range.end - region->range.start;
    }
    return fork_check(pid, bytes);
}

static Error *take_fork(Job *job, const ThreadList *threads, Tracee *lent)
{
    Draft *draft = &job->draft;
    Error *error = check_inheritance(draft);
    if (error)
        return error;
    VECTOR_EACH (region, &draft->regions)
        if (region->inheritance != INHERIT_COPY)
            memory_source_keep(&draft->memory, region);
    error = fork_create(&(CallSite){job->tracer, threads, &draft->mappings, lent}, &job->fork);
    draft->memory.target = job->fork.target;
    return error;
}

static void write_job(void *argument)
{
    Job *job = argument;
    write_draft(&job->draft, job->output);
    job->written = true;
}

static void add_kernel_word(void *roots, uint64_t word)
{
    *VECTOR_ADD(&((OuterRoots *)roots)->kernel_words) = word;
}

static Error *plan_full_dump(Draft *draft)
{
    draft->outer_roots.is_known = true;
    target_each_kernel_word(draft->target, add_kernel_word, &draft->outer_roots);
    return regions_for_full_dump(draft->target, &draft->mappings, &draft->modules, &draft->regions,
                                 &draft->outer_roots.withheld_bytes);
}

static Error *capture(Stop *stop, const ThreadList *threads, void *context)
{
    Job *job = context;
    Draft *draft = &job->draft;
    const Target *target = job->tracer->target;
    Error *error = target_has_ended(target) ? target_open_process(target_pid(target), &job->reopened) : NULL;
    if (error || (error = draft_init(draft, job->reopened ? job->reopened : target)))
        return error;
    RangeList wanted = {0};
    if (job->request->want_more)
        job->request->want_more(job->request->context, &wanted);
    if (job->request->mini)
        regions_for_mini_dump(draft->target, &draft->mappings, &draft->modules, threads, &wanted, &draft->regions);
    else
        error = plan_full_dump(draft);
    free(wanted.items);
    if (error || (error = describe(job, threads)))
        return error;
    Tracee *lent = job->request->fork ? stop_lend_thread(stop) : NULL;
    if (lent) {
        error = take_fork(job, threads, lent);
    } else if (job->request->mini) {
        VECTOR_EACH (region, &draft->regions)
            memory_source_keep(&draft->memory, region);
    } else {
        write_job(job);
    }
    return error ? error : check_alive(job, threads);
}

static Error *capture_hiding(Stop *stop, const ThreadList *threads, void *context)
{
    const DumpRequest *request = ((Job *)context)->request;
    request->hide(request->hider, true);
    Error *error = capture(stop, threads, context);
    request->hide(request->hider, false);
    return error;
}

Error *dump_write(Tracer *tracer, const DumpRequest *request, DumpOutput *output, DumpSummary *summary)
{
    Job job = {.tracer = tracer, .request = request, .output = output};
    int pid = target_pid(tracer->target);
    uint64_t pause = 0;
    Error *error = request->fork && !tracer->ending ? fork_check(pid, 0) : NULL;
    if (!error)
        error = tracer_while_stopped(tracer, request->hide ? capture_hiding : capture, &job, &pause);
    if (!error && !job.written)
        tracer_meanwhile(tracer, write_job, &job);
    if (!error && job.fork.pid && !fork_is_whole(&job.fork))
        error = error_create(
            0, "the copy of process %d was killed before its dump was complete, perhaps for lack of memory", pid);
    pause += fork_destroy(tracer, &job.fork);
    *summary = (DumpSummary){.signal = request->signal.si_signo,
                             .tid = request->first_tid,
                             .threads = job.draft.threads.count,
                             .memory_bytes = regions_bytes(&job.draft.regions),
                             .unreadable_bytes = job.draft.memory.unreadable_bytes,
                             .pause_nanoseconds = pause,
                             .forked = job.fork.pid != 0};
    draft_deinit(&job.draft);
    target_close(&job.reopened);
    dump_output_finish(output);
    return error;
}

static void add_gathered(Draft *draft, const GatheredThread *gathered, RangeList *wanted)
{
    SavedThread *thread = VECTOR_ADD(&draft->threads);
    thread->label = (ThreadLabel){.tid = gathered->thread.tid, .known_registers = gathered->thread.registers.known};
    memcpy(thread->label.name, gathered->name, strnlen(gathered->name, sizeof gathered->name - 1));
    thread_to_saved(&gathered->thread, thread->registers);
    for (const MemoryPiece *piece = gathered->pieces; piece < gathered->pieces + MAX_GATHERED_PIECES; piece++) {
        if (piece->range.start >= piece->range.end)
            continue;
        *VECTOR_ADD(&draft->memory.pieces) = *piece;
        *VECTOR_ADD(wanted) = piece->range;
    }
}

Error *dump_write_gathered(const Target *target, const GatheredThread *threads, size_t count, DumpOutput *output)
{
    CLEANUP(draft_deinit) Draft draft;
    Error *error = draft_init(&draft, target);
    RangeList wanted = {0};
    for (size_t i = 0; i < count; i++)
        add_gathered(&draft, &threads[i], &wanted);
    regions_for_ranges(target, &draft.mappings, &draft.modules, &wanted, &draft.regions);
    free(wanted.items);
    find_inner_ids(&draft);
    if (!error && !(error = make_headers(&draft, target_pid(target), (siginfo_t){0})))
        write_draft(&draft, output);
    dump_output_finish(output);
    return error || !target_has_ended(target)
               ? error
               : error_create(0, "process %d ended before its dump was complete", target_pid(target));
}
