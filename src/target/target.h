/* Reads another process's memory and mappings, whether it is alive or in a core file. */
#pragma once

#include "base/error.h"
#include "base/maps.h"
#include "base/memory.h"

typedef struct Target Target;

typedef VECTOR(Address) AddressList;
typedef VECTOR(Range) RangeList;

/* Each owns its path. */
typedef VECTOR(Mapping) MappingList;

/* Neither signals nor stops it. A refusal names its cause and the cure. */
Error *target_open_process(int pid, Target **target);

Error *target_open_core(const char *path, Target **target);

/* A core, or else a program or library, which then counts as a core without threads. */
Error *target_open_core_or_file(const char *path, Target **target);
bool target_is_file(const Target *target);

/* For CLEANUP. */
void target_close(Target **target);

/* For a core, the process ID that it had, or 0. */
int target_pid(const Target *target);

/* The ID under which /proc shows its files and descriptors; 0 for a core. */
int target_view(const Target *target);

/* NULL for a live process. */
const struct Core *target_core(const Target *target);

static inline bool target_is_live(const Target *target)
{
    return !target_core(target);
}

/* A value of its auxiliary vector, such as AT_ENTRY, or 0. */
uint64_t target_auxiliary(const Target *target, uint64_t type);

/* Copies the bytes at `address` up to the first that cannot be read. Returns how many. */
size_t target_read(const Target *target, Address address, void *out, size_t size);

/* In order of address. */
Error *target_mappings(const Target *target, MappingList *mappings);
void mappings_deinit(MappingList *mappings);

/* Orders items that each begin with a Range. */
void ranges_sort(void *items, size_t count, size_t item_size);

/* In such an array, the one that holds the address, or NULL. */
const void *ranges_find(const void *items, size_t count, size_t item_size, Address address);

/* NULL if nothing is mapped there. */
const Mapping *mappings_find(const MappingList *mappings, Address address);

/* The values that the kernel holds for the process and will hand back to it: the data of its epoll sets and timers. Of
 * cores, only our own full ones have them. */
void target_each_kernel_word(const Target *target, void (*visit)(void *context, uint64_t word), void *context);

/* The rest is for a live process. */

/* From now on reads of these ranges, which are whole pages in order, give what is there now. Returns false, and copies
 * nothing, if that would take more than half of the free memory. */
bool target_copy(Target *target, const RangeList *ranges);
void target_drop_copy(Target *target);

/* The copy of the page that holds the address, from there on; or NULL. */
const void *target_copied(const Target *target, Address address);

/* Or has replaced its program. It stays true even if the process ID is used again. */
bool target_has_ended(const Target *target);

/* From now on it stands for the process with this ID, as that is now. After an error it is as it was. */
Error *target_reopen(Target *target, int pid);

/* Opens a file of the process in /proc, such as "pagemap". Returns a descriptor, or a negative errno. */
int target_open_file(const Target *target, const char *name, int flags);

/* Reads the start of such a file. Returns how many bytes, and 0 after a failure. */
size_t target_read_file(const Target *target, const char *name, void *out, size_t capacity);

/* By its name in /proc/PID/limits, such as "Max open files". 0 if there is none. */
uint64_t target_soft_limit(const Target *target, const char *name);
