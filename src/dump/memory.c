#include "dump/memory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"

/* Small enough to stay in the processor's cache between reading and writing. */
enum { CHUNK_BYTES = 256 * KIB };

/* A page cannot be read if it is a guard region, or lies past the end of its file. */
static void read_memory(MemorySource *source, Range range, char *out)
{
    for (Address at = range.start; at < range.end;) {
        at += target_read(source->target, at, out + (at - range.start), range.end - at);
        size_t missed = min_u64(range.end, align_down(at, PAGE_BYTES) + PAGE_BYTES) - at;
        memset(out + (at - range.start), 0, missed);
        source->unreadable_bytes += missed;
        at += missed;
    }
}

static void read_used_memory(MemorySource *source, Range range, Pagemap *pagemap, char *out)
{
    for (Address start = range.start, end; start < range.end; start = end) {
        bool used = pagemap_has_contents(pagemap, (Range){start, range.end});
        for (end = start + PAGE_BYTES;
             end < range.end && pagemap_has_contents(pagemap, (Range){end, range.end}) == used;)
            end += PAGE_BYTES;
        if (used)
            read_memory(source, (Range){start, end}, out + (start - range.start));
        else
            memset(out + (start - range.start), 0, end - start);
    }
}

void memory_source_keep(MemorySource *source, const Region *region)
{
    if (region->keeping == KEEP_NOTHING)
        return;
    char *bytes = *VECTOR_ADD(&source->owned) = allocate_pages(region->range.end - region->range.start);
    *VECTOR_ADD(&source->pieces) = (MemoryPiece){region->range, bytes};
    if (region->keeping == KEEP_ALL) {
        read_memory(source, region->range, bytes);
        return;
    }
    AUTO_FREE Pagemap *pagemap = NEW(Pagemap);
    CLEANUP(system_close)
    __attribute__((unused)) int fd = pagemap->fd = target_open_file(source->target, "pagemap", O_RDONLY);
    read_used_memory(source, region->range, pagemap, bytes);
}

/* The first piece that ends after the address, or NULL. Addresses come in order. */
static const MemoryPiece *next_piece(const MemorySource *source, size_t *index, Address address)
{
    while (*index < source->pieces.count && source->pieces.items[*index].range.end <= address)
        ++*index;
    return *index < source->pieces.count ? &source->pieces.items[*index] : NULL;
}

void memory_source_write(MemorySource *source, const RegionList *regions, DumpOutput *output)
{
    AUTO_FREE char *chunk = allocate_pages(CHUNK_BYTES);
    AUTO_FREE Pagemap *pagemap = NEW(Pagemap);
    CLEANUP(system_close)
    __attribute__((unused)) int fd = pagemap->fd = target_open_file(source->target, "pagemap", O_RDONLY);
    ranges_sort(source->pieces.items, source->pieces.count, sizeof(MemoryPiece));
    size_t index = 0;
    VECTOR_EACH (region, regions) {
        for (Address at = region->range.start, end;
             region->keeping != KEEP_NOTHING && at < region->range.end && !output->code; at = end) {
            const MemoryPiece *piece = next_piece(source, &index, at);
            if (piece && piece->range.start <= at) {
                end = min_u64(piece->range.end, region->range.end);
                dump_output_write(output, (const char *)piece->bytes + (at - piece->range.start), end - at);
                continue;
            }
            end = min_u64(min_u64(at + CHUNK_BYTES, region->range.end), piece ? piece->range.start : UINT64_MAX);
            if (region->keeping == KEEP_USED)
                read_used_memory(source, (Range){at, end}, pagemap, chunk);
            else
                read_memory(source, (Range){at, end}, chunk);
            dump_output_write(output, chunk, end - at);
        }
    }
}

void memory_source_deinit(MemorySource *source)
{
    VECTOR_EACH (bytes, &source->owned)
        free(*bytes);
    free(source->owned.items);
    free(source->pieces.items);
}
