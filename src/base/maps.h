/* What /proc tells of a process's mappings and pages. Async-signal-safe. */
#pragma once

#include "base/compiler.h"

typedef struct {
    Range range;
    uint64_t offset;
    uint64_t inode;
    bool readable;
    bool writable;
    bool executable;
    bool shared;
    const char *path; /* or the kernel's name for it, such as "[stack]"; "" if it has none */
} Mapping;

/* One line of /proc/PID/maps, in which the path stays. */
bool mapping_parse(const char *line, Mapping *mapping);

/* By its name. Reading a device's memory may have effects. */
bool mapping_is_device(const Mapping *mapping);

enum { MAPS_BUFFER_BYTES = 16 * KIB };

/* A file in the form of /proc/PID/maps. Set `fd`, and the rest to zero. */
typedef struct {
    int fd;
    bool failed;
    size_t at;
    size_t size;
    char buffer[MAPS_BUFFER_BYTES];
} MapsReader;

/* The path holds until the next call. */
bool maps_next(MapsReader *reader, Mapping *mapping);

enum { PAGEMAP_ENTRIES = 512 };

/* A file in the form of /proc/PID/pagemap. Set `fd`, and the rest to zero. */
typedef struct {
    int fd;
    size_t first;
    size_t count;
    uint64_t entries[PAGEMAP_ENTRIES];
} Pagemap;

/* Whether the first page of the range is in memory or swap, and no guard; the rest of it is read ahead. Where the
 * kernel will not tell, as after setuid, every page counts. */
bool pagemap_has_contents(Pagemap *pagemap, Range range);

/* Whether the answer for this address is at hand. */
bool pagemap_knows(const Pagemap *pagemap, Address address);
