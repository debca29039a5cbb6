/* What a run found. Every output format is written from this. */
#pragma once

#include "model/frame.h"
#include "model/locks.h"

typedef VECTOR(char *) TextList;

/* The change in a leak from the first of several snapshots to the last. */
typedef struct {
    int64_t bytes;
    int64_t blocks;
    VECTOR(uint64_t) history; /* of what it is ranked by; empty if there is only one snapshot */
} Growth;

typedef struct {
    CallStack stack;
    uint64_t registers[RECORDED_REGISTERS];
} ThreadState;

typedef struct {
    CrashFacts facts; /* owns its strings */
    char *cause;
    VECTOR(ThreadState) threads; /* the crashed one first */
    size_t missing_threads;
} Crash;

/* An exception is told as "TYPE: MESSAGE". Its inner ones are evidence that begins with this, the innermost last. */
#define CAUSED_BY "caused by "

typedef struct {
    char *text;
    CallStack stack; /* may not be `present` */
} Evidence;

typedef struct {
    Incident incident;
    Crash crash;
    Growth growth;
    int pid;
    char *program;
    uint64_t identity;
    uint64_t time; /* seconds since 1970, if its record tells; or else 0 */
    uint64_t count;
    char *verdict;
    CallStack stacks[ROLE_COUNT];
    TextList notes; /* what is missing or uncertain, and why */
    char *rerun;    /* the options that would stop it at its instruction, or NULL */
    char *next;     /* what to try */
    VECTOR(Evidence) evidence;
    LockList locks;
    char *log;     /* where --config wants it written, or NULL */
    char *command; /* of the shell, which shows more; or NULL */
} Finding;

typedef VECTOR(Finding) FindingList;

typedef struct {
    Statistics statistics;
    CallStack stack;
} RankedSite;

typedef struct {
    int pid;
    char *program;
    Statistics totals;
    VECTOR(RankedSite) ranked;
} ProcessStatistics;

typedef struct {
    char *program;
    Obstacle obstacle;
    char *message;
} Unchecked;

typedef struct {
    FindingList findings; /* errors in their order, then leaks, the largest first */
    VECTOR(Unchecked) unchecked;
    VECTOR(ProcessStatistics) statistics; /* the busiest first */
    uint64_t processes;                   /* a process counts again after each exec */
    uint64_t blocks;
    uint64_t paged_blocks;
    uint64_t guards_refused;
    uint64_t focused_blocks;
    LeakFacts leak_totals[LEAK_CLASS_COUNT]; /* of all processes, less what is suppressed */
    uint64_t leak_checks;
    uint64_t failed_leak_checks;
    uint64_t suppressed; /* findings */
    uint64_t checks;     /* as in Options; those that ran in some process */
    bool crash_only;     /* the run was of `catch` */
    bool sampled;        /* --production */
    bool focus_missed;   /* --focus was given and matched nothing */
    bool left_running;   /* some checked process outlived the program */
    bool ended_early;    /* a signal ended the program, or an error some process, before its check for leaks */
    bool interrupted;    /* it was ended by Ctrl-C */
    bool misaligned;     /* it failed with blocks less aligned than malloc promises */
    int killed_by;       /* the signal that ended the program, or 0 */
    int program_status;  /* as a shell would give it */
    int status;          /* for inquest to exit with */
} RunResult;

bool text_list_has(const TextList *list, const char *text);

/* Takes over `text`, and drops it if the list has it already. */
void text_list_add_once(TextList *list, char *text);

/* The stack that tells the finding from others: where only damage or a leak was seen, that of the allocation. */
const CallStack *finding_telling_stack(const Finding *finding);

/* Of a leak: its growth, if it has that. */
int64_t finding_bytes(const Finding *finding);
int64_t finding_blocks(const Finding *finding);

void text_list_deinit(TextList *list);
void finding_deinit(Finding *finding);
void findings_deinit(FindingList *findings);
size_t run_result_count(const RunResult *result, bool (*is_counted)(Kind kind));
void run_result_deinit(RunResult *result);
