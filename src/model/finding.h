/* What a run found. Every output format is written from this. */
#pragma once

#include "model/frame.h"

typedef VECTOR(char *) TextList;

typedef struct {
    Incident incident;
    int pid;
    char *program;
    uint64_t identity;
    uint64_t count;
    char *verdict;
    CallStack stacks[ROLE_COUNT];
    TextList notes; /* what is missing or uncertain, and why */
    char *rerun;    /* the options that would stop it at its instruction, or NULL */
    char *next;     /* what to try */
} Finding;

typedef struct {
    char *program;
    Obstacle obstacle;
    char *message;
} Unchecked;

typedef struct {
    VECTOR(Finding) findings; /* errors in their order, then leaks, the largest first */
    VECTOR(Unchecked) unchecked;
    uint64_t processes; /* a process counts again after each exec */
    uint64_t blocks;
    uint64_t paged_blocks;
    uint64_t guards_refused;
    uint64_t focused_blocks;
    LeakFacts leak_totals[LEAK_CLASS_COUNT]; /* of all processes, less what is suppressed */
    uint64_t leak_checks;
    uint64_t failed_leak_checks;
    uint64_t suppressed; /* findings */
    bool focus_missed;   /* --focus was given and matched nothing */
    bool left_running;   /* some checked process outlived the program */
    bool interrupted;    /* it was ended by Ctrl-C */
    bool misaligned;     /* it failed with blocks less aligned than malloc promises */
    int killed_by;       /* the signal that ended the program, or 0 */
    int program_status;  /* as a shell would give it */
    int status;          /* for inquest to exit with */
} RunResult;

/* Takes over `text`, and drops it if the list has it already. */
void text_list_add_once(TextList *list, char *text);

/* The stack that tells the finding from others: where only damage or a leak was seen, that of the allocation. */
const CallStack *finding_telling_stack(const Finding *finding);

void finding_deinit(Finding *finding);
size_t run_result_heap_errors(const RunResult *result);
void run_result_deinit(RunResult *result);
