#include "dump/dump.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "dump/headers.h"
#include "target/proc.h"

/* A dump in the making. */
typedef struct {
    const Target *target;
    MappingList mappings;
    ModuleList modules;
    RegionList regions;
    SavedThreads threads;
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
    memory_source_deinit(&draft->memory);
    free(draft->headers);
}

static Error *make_headers(Draft *draft, int first_tid, siginfo_t signal)
{
    bool nested = proc_inner_id(target_pid(draft->target)) != 0;
    VECTOR_EACH (thread, &draft->threads)
        thread->label.inner_tid = nested ? proc_inner_id(thread->label.tid) : 0;
    CoreContents contents = {draft->target, &draft->mappings, &draft->regions, &draft->threads, first_tid, signal};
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
    const Target *target;
    bool mini;
    DumpOutput *output;
    DumpSummary *summary;
} Job;

/* Only SIGKILL can end a stopped process, and then what was read of it since is zeros. */
static Error *check_alive(const Job *job, const ThreadList *threads)
{
    elf_gregset_t registers;
    return thread_save(threads->items[0].tid, registers)
               ? NULL
               : error_create(0, "process %d was killed before its dump was complete", target_pid(job->target));
}

static Error *dump_while_stopped(Stop *stop, const ThreadList *threads, void *context)
{
    const Job *job = context;
    CLEANUP(draft_deinit) Draft draft;
    Error *error = draft_init(&draft, job->target);
    if (error)
        return error;
    if (job->mini)
        regions_for_mini_dump(job->target, &draft.mappings, &draft.modules, threads, &draft.regions);
    else if ((error = regions_for_full_dump(job->target, &draft.mappings, &draft.modules, &draft.regions)))
        return error;
    VECTOR_EACH (thread, threads)
        save_thread(&draft.threads, thread, job->mini);
    if ((error = make_headers(&draft, target_pid(job->target), (siginfo_t){0})))
        return error;
    if (job->mini) {
        VECTOR_EACH (region, &draft.regions)
            memory_source_keep(&draft.memory, region);
        if ((error = check_alive(job, threads)))
            return error;
        stop_release(stop);
    }
    write_draft(&draft, job->output);
    *job->summary = (DumpSummary){threads->count, regions_bytes(&draft.regions), draft.memory.unreadable_bytes, 0};
    return job->mini ? NULL : check_alive(job, threads);
}

Error *dump_write(const Target *target, bool mini, DumpOutput *output, DumpSummary *summary)
{
    *summary = (DumpSummary){0};
    Error *error = target_while_stopped(target, dump_while_stopped, &(Job){target, mini, output, summary},
                                        &summary->pause_nanoseconds);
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
    if (!error && !(error = make_headers(&draft, target_pid(target), (siginfo_t){0})))
        write_draft(&draft, output);
    dump_output_finish(output);
    return error || !target_has_ended(target)
               ? error
               : error_create(0, "process %d ended before its dump was complete", target_pid(target));
}
