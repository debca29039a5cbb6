/* A record is what the agent knows about one event: raw addresses, and the modules that give them meaning. As JSON it
 * travels over the channel and is kept by --out; docs/formats.md describes that form. */
#pragma once

#include "layout/crash.h"
#include "layout/managed_place.h"
#include "layout/options.h"
#include "layout/program.h"
#include "layout/statistics.h"

enum {
    RECORD_FORMAT = 1,
    MAX_RECORD_BYTES = 256 * KIB,
    MAX_CRASH_RECORD_BYTES = 8 * MIB, /* on the channel; a file may be larger */
    MAX_RECORD_MODULES = 1024,
    MAX_BUILD_ID = 64,
    THREAD_NAME_BYTES = 16,
    SITE_FRAMES = 4,
    MAX_EVIDENCE = 64,
    MAX_EVIDENCE_FRAMES = 64,
    MAX_MENTIONS = 2 * MAX_EVIDENCE,
    NO_MODULE = -1,
};

typedef enum {
    RECORD_FINDING,
    RECORD_SITE,      /* asks whether --focus names a function in the allocated stack */
    RECORD_UNCHECKED, /* says that `program` cannot be checked */
    RECORD_STATISTICS,
    RECORD_MESSAGE, /* lines for the user */
    RECORD_BINDING, /* .NET has asked for the symbol in `message`, which is at the incident's address */
} RecordType;

/* In the order of a report. */
typedef enum {
    ROLE_ACCESS,
    ROLE_LOCKED,
    ROLE_CLOSED,
    ROLE_OPENED,
    ROLE_UNLOADED,
    ROLE_LOADED,
    ROLE_FREED,
    ROLE_ALLOCATED,
    ROLE_NEIGHBOUR,
    ROLE_COUNT
} StackRole;

typedef enum {
    STACK_WHOLE,
    STACK_TOO_DEEP, /* there were more frames than --frames */
    STACK_CUT,      /* the next caller could not be known */
} StackEnd;

/* The module that the kernel maps into every process. */
#define VDSO_NAME "linux-vdso.so.1"

typedef struct {
    const char *path;
    Address bias; /* what the loader added to the file's addresses */
    Range range;  /* empty if it is not known */
    uint8_t build_id[MAX_BUILD_ID];
    size_t build_id_size;
    uint64_t modified; /* the file's time in nanoseconds, which stands in for a missing build ID */
    bool unloaded;
} RecordModule;

/* Frames that are left out, after the one that has this. */
typedef struct {
    uint32_t frames;
    uint32_t period; /* they repeat this many frames before them; 0 if they do not */
} Gap;

/* For their count, where the stack could not be followed. */
#define UNCOUNTED_FRAMES UINT32_MAX

typedef struct {
    const char *function; /* set, with nothing else, for a function that the agent replaces */
    Address pc;
    int module; /* an index into the record's modules, or NO_MODULE */
    bool exact; /* pc is the instruction itself, not a return address */
    Gap gap;
    const ManagedPlace *managed; /* the agent cannot tell; whoever can ask the .NET runtime adds it */
} RecordFrame;

typedef struct {
    bool present;
    int tid; /* 0: unknown */
    char thread_name[THREAD_NAME_BYTES];
    StackEnd end;
    size_t count;
    RecordFrame frames[MAX_FRAMES];
} RecordStack;

typedef struct {
    RecordStack stack;
    uint64_t registers[RECORDED_REGISTERS];
} RecordThread;

/* What does not fit a role, such as the edges of a cycle. */
typedef struct {
    const char *text;
    RecordStack stack; /* may not be `present` */
} RecordEvidence;

/* An address that the texts give as "0x...", and that a module's symbols may name. */
typedef struct {
    Address address;
    int module;
} RecordMention;

typedef struct Record {
    RecordType type;
    int pid;
    uint64_t time; /* seconds since 1970 */
    const char *host;
    const char *program;
    const char *invoked; /* with --config: the path that was executed, which may be a link or a script */
    const char *message;
    Obstacle obstacle;
    Incident incident;
    Statistics statistics;
    uint64_t identity; /* equal for repeats of one error, in any process */
    RecordStack stacks[ROLE_COUNT];
    RecordEvidence *evidence;
    size_t evidence_count;
    RecordMention mentions[MAX_MENTIONS];
    size_t mention_count;
    CrashFacts crash;
    /* The threads of a crash, the crashed one first. An answer holds until the next, and may add modules. */
    const RecordThread *(*thread)(const struct Record *record, size_t index);
    size_t thread_count;
    size_t missing_threads; /* known to exist, but not listed */
    size_t module_count;
    RecordModule modules[MAX_RECORD_MODULES];
} Record;

extern const char *const record_type_names[], *const role_names[], *const stack_end_names[];

/* The same in every process and at every address. */
uint64_t record_module_identity(const RecordModule *module);

/* The sentence about a finding. */
void record_write_verdict(Writer *writer, const Incident *incident, const char *message);

void record_write_json(Writer *writer, const Record *record);
void record_write_managed(Writer *writer, const ManagedPlace *place);

/* The compact report that the agent prints when there is no launcher, into an empty writer. Other threads are left out
 * to keep within `budget` bytes; the finding's own stacks and their modules never are. */
void record_write_console(Writer *writer, const Record *record, size_t budget);

/* `read by thread 415 "worker"`, and its second half. The name may be NULL. */
void record_write_heading(Writer *writer, const Incident *incident, StackRole role, int tid, const char *thread_name);
void record_write_thread(Writer *writer, int tid, const char *name);

void record_write_gap(Writer *writer, Gap gap);

/* Saves a record as a new file in `directory`, which is created if need be. Returns 0 or a negative errno. For one
 * thread at a time. */
int record_store(const char *directory, const Record *record);
