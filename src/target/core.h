/* An ELF core, from inquest, the kernel, gcore or createdump, perhaps compressed with zstd. Nothing in it is trusted.
 */
#pragma once

#include <signal.h>

#include "layout/record.h"
#include "target/stop.h"

/* inquest's own notes, which docs/formats.md describes. */
#define CORE_NOTE_OWNER "INQUEST"
enum { CORE_THREADS_NOTE = 0x494e5101, CORE_ROOTS_NOTE = 0x494e5102, CORE_FORMAT = 1 };

/* What it takes to tell lost blocks, and is in no memory of a core. */
typedef struct {
    bool is_known;
    uint64_t withheld_bytes; /* that the program has written, and marked MADV_DONTDUMP */
    VECTOR(uint64_t) kernel_words;
} OuterRoots;

typedef struct {
    int tid;
    uint64_t value;
} VectorWord;

typedef struct {
    int32_t tid;
    int32_t inner_tid; /* in the process's own PID namespace; 0 if that is the writer's too */
    uint32_t known_registers;
    char name[THREAD_NAME_BYTES]; /* "" if it is not known */
} ThreadLabel;

typedef struct {
    Range range; /* of the bytes that the file holds */
    uint64_t offset;
} CoreSegment;

typedef struct Core {
    int fd;
    int pid;
    char name[17];
    uint64_t time;   /* of its file, in nanoseconds since 1970 */
    uint64_t format; /* the highest that inquest's own notes give */
    bool truncated;
    uint64_t whole_size;     /* that its headers give the file, as far as they could be read */
    bool is_file;            /* see core_open_file */
    siginfo_t signal;        /* that the first thread was taking; si_signo is 0 if there was none */
    bool has_signal_details; /* without them, only si_signo is known */
    ThreadList threads;
    VECTOR(ThreadLabel) labels;   /* in step with the threads */
    VECTOR(CoreSegment) segments; /* these two in order of address */
    MappingList mappings;
    VECTOR(uint64_t) auxv;
    VECTOR(VectorWord) vector_words; /* in the order of the threads that may be using them, without zeros */
    OuterRoots outer_roots;
} Core;

/* It must be destroyed even after an error. */
Error *core_open(const char *path, Core **core);

/* A program or library, as the core of a process without threads that has loaded it at its own addresses, and has
 * relocated nothing. Any other file is opened as by core_open. */
Error *core_open_file(const char *path, Core **core);
void core_destroy(Core *core);

/* As target_read. */
size_t core_read(const Core *core, Address address, void *out, size_t size);

/* The start of the first bytes above the address that begin a segment of the file, or UINT64_MAX. */
Address core_next_segment(const Core *core, Address address);

bool core_holds_some(const Core *core, Range range);
