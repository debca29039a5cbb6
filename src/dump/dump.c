#include "dump/dump.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/procfs.h>

#include "base/system.h"
#include "dump/headers.h"

/* Small enough to stay in the processor's cache between reading and writing. */
enum { PIECE_BYTES = 256 * KIB };

typedef struct {
    const Target *target;
    bool mini;
    DumpOutput *output;
    DumpSummary *summary;
} Job;

/* A page cannot be read if it is a guard region, or lies past the end of its file. */
static void read_memory(const Job *job, Range range, char *out)
{
    for (Address at = range.start; at < range.end;) {
        at += target_read(job->target, at, out + (at - range.start), range.end - at);
        size_t missed = min_u64(range.end, align_down(at, PAGE_BYTES) + PAGE_BYTES) - at;
        memset(out + (at - range.start), 0, missed);
        job->summary->unreadable_bytes += missed;
        at += missed;
    }
}

static void read_used_memory(const Job *job, Range range, Pagemap *pagemap, char *out)
{
    for (Address start = range.start, end; start < range.end; start = end) {
        bool used = pagemap_has_contents(pagemap, (Range){start, range.end});
        for (end = start + PAGE_BYTES;
             end < range.end && pagemap_has_contents(pagemap, (Range){end, range.end}) == used;)
            end += PAGE_BYTES;
        if (used)
            read_memory(job, (Range){start, end}, out + (start - range.start));
        else
            memset(out + (start - range.start), 0, end - start);
    }
}

static void write_as_read(const Job *job, const RegionList *regions)
{
    AUTO_FREE char *piece = allocate(PIECE_BYTES, 1);
    AUTO_FREE Pagemap *pagemap = NEW(Pagemap);
    CLEANUP(system_close) int fd = target_open_file(job->target, "pagemap", O_RDONLY);
    pagemap->fd = fd;
    VECTOR_EACH (region, regions) {
        for (Address at = region->range.start;
             region->keeping != KEEP_NOTHING && at < region->range.end && !job->output->code; at += PIECE_BYTES) {
            Range range = {at, min_u64(at + PIECE_BYTES, region->range.end)};
            if (region->keeping == KEEP_USED)
                read_used_memory(job, range, pagemap, piece);
            else
                read_memory(job, range, piece);
            dump_output_write(job->output, piece, range.end - range.start);
        }
    }
}

static char *read_at_once(const Job *job, const RegionList *regions)
{
    char *memory = allocate(job->summary->memory_bytes, 1), *at = memory;
    VECTOR_EACH (region, regions) {
        if (region->keeping == KEEP_NOTHING)
            continue;
        read_memory(job, region->range, at);
        at += region->range.end - region->range.start;
    }
    return memory;
}

/* Returns NULL for lack of memory. */
static char *make_headers(const Job *job, const ThreadList *threads, const MappingList *mappings,
                          const RegionList *regions, size_t *size)
{
    AUTO_FREE char *notes = NULL;
    char *headers = NULL;
    size_t notes_size = 0;
    FILE *stream = open_memstream(&notes, &notes_size);
    if (!stream)
        return NULL;
    headers_write_notes(stream, job->target, threads, mappings, job->mini);
    if (fclose(stream) != 0 || !(stream = open_memstream(&headers, size)))
        return NULL;
    headers_write(stream, regions, notes, notes_size);
    fclose(stream);
    return headers;
}

/* Only SIGKILL can end a stopped process, and then what was read of it since is zeros. */
static Error *check_alive(const Job *job, const ThreadList *threads)
{
    elf_gregset_t registers;
    return thread_save(threads->items[0].tid, registers)
               ? NULL
               : error_create(0, "process %d was killed before its dump was complete", target_pid(job->target));
}

static Error *write_core(Stop *stop, const Job *job, const ThreadList *threads, const MappingList *mappings,
                         const RegionList *regions)
{
    job->summary->threads = threads->count;
    VECTOR_EACH (region, regions)
        job->summary->memory_bytes += region->keeping == KEEP_NOTHING ? 0 : region->range.end - region->range.start;
    size_t size = 0;
    AUTO_FREE char *headers = make_headers(job, threads, mappings, regions, &size);
    if (!headers)
        return error_create(ENOMEM, "cannot make the dump");
    if (!job->mini) {
        dump_output_write(job->output, headers, size);
        write_as_read(job, regions);
        return check_alive(job, threads);
    }
    AUTO_FREE char *memory = read_at_once(job, regions);
    Error *error = check_alive(job, threads);
    stop_release(stop);
    dump_output_write(job->output, headers, size);
    dump_output_write(job->output, memory, job->summary->memory_bytes);
    return error;
}

static Error *dump_while_stopped(Stop *stop, const ThreadList *threads, void *context)
{
    const Job *job = context;
    CLEANUP(mappings_deinit) MappingList mappings;
    Error *error = target_mappings(job->target, &mappings);
    if (error)
        return error;
    CLEANUP(modules_deinit) ModuleList modules;
    modules_list(job->target, &mappings, &modules);
    RegionList regions = {0};
    if (job->mini)
        regions_for_mini_dump(job->target, &mappings, &modules, threads, &regions);
    else
        error = regions_for_full_dump(job->target, &mappings, &modules, &regions);
    if (!error)
        error = write_core(stop, job, threads, &mappings, &regions);
    free(regions.items);
    return error;
}

Error *dump_write(const Target *target, bool mini, DumpOutput *output, DumpSummary *summary)
{
    *summary = (DumpSummary){0};
    Error *error = target_while_stopped(target, dump_while_stopped, &(Job){target, mini, output, summary},
                                        &summary->pause_nanoseconds);
    dump_output_finish(output);
    return error;
}
