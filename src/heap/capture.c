#include "heap/capture.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/system.h"
#include "census/snapshot_writer.h"
#include "heap/guarded_bytes.h"
#include "heap/roots.h"
#include "heap/words.h"
#include "mark/roots.h"
#include "target/core.h"
#include "target/proc.h"
#include "target/stop.h"

typedef struct {
    const GuardedHeap *heap;
    Census *census;
    Stop *stop;          /* NULL if it is still without us */
    const char *missing; /* what a core lacks */
    MappingList mappings;
    MappingList joined; /* whose paths are those of `mappings` */
    WordCache *cache;
    VECTOR(RootThread) threads;
    VECTOR(uint64_t) words; /* the roots that are in no memory */
    Range excluded[2];
} Judge;

static void judge_deinit(Judge *judge)
{
    word_cache_destroy(&judge->cache);
    mappings_deinit(&judge->mappings);
    free(judge->joined.items);
    free(judge->threads.items);
    free(judge->words.items);
}

static void add_word(void *judge, uint64_t word)
{
    if (word)
        *VECTOR_ADD(&((Judge *)judge)->words) = word;
}

/* A copy in progress may hold the only pointer to a block in a vector register. */
static void add_thread(Judge *judge, const TargetThread *thread, int64_t stacks_offset)
{
    uint64_t vectors[MAX_VECTOR_STATE_BYTES / sizeof(uint64_t)];
    size_t size = judge->stop && thread_may_use_vectors(thread) ? thread_read_vectors(thread->tid, vectors) : 0;
    for (size_t i = 0; i < size / sizeof *vectors; i++)
        add_word(judge, vectors[i]);
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        add_word(judge, thread->registers.values[i]);
    RootThread *root = VECTOR_ADD(&judge->threads);
    root->lowest_live = thread->registers.values[REGISTER_SP] - RED_ZONE_BYTES;
    target_read(guarded_heap_target(judge->heap), thread->thread_pointer + (uint64_t)stacks_offset, &root->stacks,
                sizeof root->stacks);
}

static void mark_memory(const Judge *judge, const Marker *marker)
{
    Roots roots = {marker, judge->threads.items, judge->threads.count, {judge->excluded[0], judge->excluded[1]}};
    roots_mark_alternate_stacks(&roots);
    VECTOR_EACH (thread,
                 &judge->threads) /* one that reports a crash has left its alternate stack for the agent's own */
        if (range_holds(judge->excluded[1], thread->lowest_live))
            marker_add_roots(marker, thread->stacks.alternate);
    VECTOR_EACH (mapping, &judge->joined)
        roots_mark_mapping(&roots, mapping);
}

static void copy_block(void *cache, const GraphEntry *entry)
{
    word_cache_keep(cache, entry->block.range);
}

static const uint64_t *copy_roots(void *cache, Range range, size_t *size)
{
    word_cache_keep(cache, range);
    *size = range.end - range.start;
    return NULL;
}

/* Copying in order takes a fraction of the time of following pointers, so if all fits the process goes on meanwhile. */
static void copy_and_release(Judge *judge, const Marker *marker)
{
    Marker copier = *marker;
    copier.words.read = copy_roots;
    mark_memory(judge, &copier);
    marker->graph->each(marker->graph, copy_block, judge->cache);
    if (word_cache_is_whole(judge->cache)) {
        word_cache_freeze(judge->cache);
        if (judge->stop)
            stop_release(judge->stop);
    }
}

static bool mark_roots(void *context, const Marker *marker)
{
    Judge *judge = context;
    const Target *target = guarded_heap_target(judge->heap);
    if (target_is_live(target))
        copy_and_release(judge, marker);
    else if ((judge->missing = guarded_bytes_missing((GuardedGraph *)marker->graph, target)))
        return false;
    VECTOR_EACH (word, &judge->words)
        marker_add_root(marker, *word);
    mark_memory(judge, marker);
    return true;
}

static Error *judge_while_still(Stop *stop, const ThreadList *threads, void *context)
{
    Judge *judge = context;
    const Target *target = guarded_heap_target(judge->heap);
    const HeapView *view = guarded_heap_view(judge->heap);
    StackTables store;
    RecordModule agent;
    Error *error = target_mappings(target, &judge->mappings);
    if (error || !view_modules(view, &store) || !store_module(&store, MODULE_AGENT, &agent))
        return error ? error : guarded_heap_unreadable(judge->heap);
    judge->cache = word_cache_create(target, &judge->mappings);
    judge->joined = root_mappings(target, &judge->mappings);
    judge->stop = stop;
    judge->excluded[0] = store.directory.regions;
    judge->excluded[1] = agent.range;
    VECTOR_EACH (thread, threads)
        add_thread(judge, thread, store.directory.thread_stacks);
    target_each_kernel_word(target, add_word, judge);
    RootFinder finder = {word_cache_pointers(judge->cache), mark_roots, judge};
    if (census_judge(judge->census, view, &finder))
        return NULL;
    return judge->missing ? error_create(0, "lost blocks cannot be found: %s", judge->missing)
                          : guarded_heap_unreadable(judge->heap);
}

static Error *judge_blocks(const GuardedHeap *heap, const Handover *handover, Census *census, uint64_t *pause)
{
    const Target *target = guarded_heap_target(heap);
    const Directory *directory = guarded_heap_directory(heap);
    if (directory->own_malloc || directory->sampled)
        return error_create(
            0, "process %d has a malloc of its own, or runs with --production, so its lost blocks cannot be found",
            target_pid(target));
    CLEANUP(judge_deinit) Judge judge = {.heap = heap, .census = census};
    const Core *core = target_core(target);
    if (handover) {
        VECTOR_EACH (word, &handover->words)
            add_word(&judge, *word);
        Error *error = handover_check(handover, target);
        return error ? error : judge_while_still(NULL, &handover->threads, &judge);
    }
    if (!core)
        return target_while_stopped(target, judge_while_still, &judge, pause);
    VECTOR_EACH (word, &core->vector_words)
        add_word(&judge, word->value);
    return judge_while_still(NULL, &core->threads, &judge);
}

/* It may be only the script that has started the server. */
static char *note_children(int pid)
{
    enum { NAMED = 8 };
    IdList children = proc_children(pid);
    char text[512];
    Writer writer = WRITER_OVER(text);
    for (size_t i = 0; i < children.count && i < NAMED; i++) {
        AUTO_FREE char *name = proc_status(children.items[i], "Name");
        writer_format(&writer, "%s%d (%s)", i ? ", " : "", children.items[i], name ? name : "gone");
    }
    free(children.items);
    return children.count ? format_text("its children have heaps of their own, which are not included: %s%s", text,
                                        children.count > NAMED ? ", ..." : "")
                          : NULL;
}

/* A core tells neither its host nor its time, but its file has a time. */
static Error *write_snapshot(const GuardedHeap *heap, const Census *census, bool judged, int fd)
{
    const Target *target = guarded_heap_target(heap);
    const Core *core = target_core(target);
    struct utsname machine = {.nodename = "unknown"};
    if (!core)
        uname(&machine);
    SnapshotHeader header = {target_pid(target), machine.nodename,
                             core ? core->time : system_nanoseconds(CLOCK_REALTIME), judged};
    AUTO_FREE Sink *sink = NEW(Sink);
    sink_init(sink, fd);
    if (!snapshot_write(sink, &header, census, guarded_heap_view(heap)))
        return guarded_heap_unreadable(heap);
    int code = -sink_finish(sink);
    lseek(fd, 0, SEEK_SET);
    return code ? error_create(code, "cannot hold the snapshot in memory") : NULL;
}

Error *capture_snapshot(Target **target, bool judge, const Handover *handover, Capture *capture)
{
    *capture = (Capture){.fd = memfd_create("inquest-snapshot", MFD_CLOEXEC)};
    if (capture->fd < 0)
        return error_create(errno, "cannot make a file in memory");
    CLEANUP(guarded_heap_close) GuardedHeap *heap = NULL;
    CLEANUP(census_deinit) Census census = {0};
    Error *error = guarded_heap_open(target, &heap);
    if (error || (judge && (error = judge_blocks(heap, handover, &census, &capture->pause))))
        return error;
    if (!judge && !census_take(&census, guarded_heap_view(heap)))
        return guarded_heap_unreadable(heap);

    capture->pid = target_is_live(*target) ? target_pid(*target) : 0;
    char *note = capture->pid ? note_children(capture->pid) : judge ? copy_text(roots_lacking(*target)) : NULL;
    if (note)
        *VECTOR_ADD(&capture->notes) = note;
    return write_snapshot(heap, &census, judge, capture->fd);
}

void capture_deinit(Capture *capture)
{
    system_close(&capture->fd);
    text_list_deinit(&capture->notes);
}
