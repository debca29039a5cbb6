/* Reads another process's memory, mappings and threads. */
#pragma once

#include "base/error.h"
#include "base/maps.h"
#include "base/memory.h"

typedef struct Target Target;

/* Each owns its path. */
typedef VECTOR(Mapping) MappingList;

/* Neither signals nor stops it. A refusal names its cause and the cure. */
Error *target_open_process(int pid, Target **target);

/* For CLEANUP. */
void target_close(Target **target);

int target_pid(const Target *target);

/* Copies the bytes at `address` up to the first that cannot be read. Returns how many. */
size_t target_read(const Target *target, Address address, void *out, size_t size);

/* In order of address. */
Error *target_mappings(const Target *target, MappingList *mappings);
void mappings_deinit(MappingList *mappings);

/* NULL if nothing is mapped there. */
const Mapping *mappings_find(const MappingList *mappings, Address address);

/* Opens a file of the process in /proc, such as "pagemap". Returns a descriptor, or a negative errno. */
int target_open_file(const Target *target, const char *name, int flags);

/* The values that the kernel holds for the process and will hand back to it: the data of its epoll sets. */
void target_each_kernel_word(const Target *target, void (*visit)(void *context, uint64_t word), void *context);
