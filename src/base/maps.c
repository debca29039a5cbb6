#include "base/maps.h"

#include <string.h>

#include "base/system.h"
#include "base/text.h"

#define PAGE_PRESENT (1UL << 63)
#define PAGE_SWAPPED (1UL << 62)
#define PAGE_GUARD (1UL << 58)

static const char *next_field(const char *text)
{
    while (*text && *text != ' ')
        text++;
    while (*text == ' ')
        text++;
    return text;
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH" */
bool mapping_is_device(const Mapping *mapping)
{
    const char *name = text_after(mapping->path, "/dev/");
    return name && !text_after(name, "zero") && !text_after(name, "shm/");
}

bool mapping_parse(const char *line, Mapping *mapping)
{
    const char *rest = text_number(line, 16, &mapping->range.start), *permissions = next_field(line);
    const char *offset = next_field(permissions), *inode = next_field(next_field(offset));
    if (!rest || *rest != '-' || !text_number(rest + 1, 16, &mapping->range.end) || offset - permissions < 5 ||
        !text_number(offset, 16, &mapping->offset) || !text_number(inode, 10, &mapping->inode))
        return false;
    mapping->readable = permissions[0] == 'r';
    mapping->writable = permissions[1] == 'w';
    mapping->executable = permissions[2] == 'x';
    mapping->shared = permissions[3] == 's';
    mapping->path = next_field(inode);
    return true;
}

static bool refill(MapsReader *reader)
{
    size_t kept = reader->size - reader->at;
    if (kept == MAPS_BUFFER_BYTES) /* a path of that length loses its middle */
        kept /= 2;
    memmove(reader->buffer, reader->buffer + reader->at, kept);
    long size = SYSTEM_CALL(SYS_read, reader->fd, reader->buffer + kept, MAPS_BUFFER_BYTES - kept);
    reader->at = 0;
    reader->size = kept + (size > 0 ? (size_t)size : 0);
    reader->failed = size < 0;
    return size > 0;
}

bool maps_next(MapsReader *reader, Mapping *mapping)
{
    do {
        for (size_t end = reader->at; end < reader->size; end++) {
            if (reader->buffer[end] != '\n')
                continue;
            const char *line = reader->buffer + reader->at;
            reader->buffer[end] = '\0';
            reader->at = end + 1;
            if (mapping_parse(line, mapping))
                return true;
        }
    } while (refill(reader));
    return false;
}

bool pagemap_knows(const Pagemap *pagemap, Address address)
{
    return address / PAGE_BYTES - pagemap->first < pagemap->count;
}

bool pagemap_has_contents(Pagemap *pagemap, Range range)
{
    const size_t page = range.start / PAGE_BYTES, entry_size = sizeof *pagemap->entries;
    if (pagemap->fd >= 0 && !pagemap_knows(pagemap, range.start)) {
        size_t wanted = min_u64(PAGEMAP_ENTRIES, (range.end - 1) / PAGE_BYTES + 1 - page);
        long size = SYSTEM_CALL(SYS_pread64, pagemap->fd, pagemap->entries, wanted * entry_size, page * entry_size);
        pagemap->first = page;
        pagemap->count = size > 0 ? (size_t)size / entry_size : 0;
    }
    if (!pagemap_knows(pagemap, range.start))
        return true;
    uint64_t entry = pagemap->entries[page - pagemap->first];
    return (entry & (PAGE_PRESENT | PAGE_SWAPPED)) && !(entry & PAGE_GUARD);
}
