/* The rules of `analyze`. Each is a function and a row in the table of analyze.c. */
#pragma once

#include "heap/heap.h"
#include "model/analysis.h"
#include "waits/graph.h"

typedef struct {
    Subject *subject;
    Analysis *analysis;
    WaitGraph waits;
    Heap *heap;        /* the native one. NULL if it cannot be read; then a rule that needs it is not called */
    Heap *managed;     /* likewise */
    Runtime *runtime;  /* likewise */
    const char *check; /* the name of the rule at work */
    bool wants_one;
    bool is_done;
} Examination;

/* It adds its findings, and then calls one of the next two. An error counts as "not checked". */
typedef Error *Rule(Examination *examination);

PRINTF_LIKE(2) Error *checked(Examination *examination, const char *format, ...);
Error *not_checked(Examination *examination, const char *reason);

/* Takes over the verdict and the shell's command that shows more. The result holds until the next call. */
Finding *add_finding(Examination *examination, Kind kind, char *verdict, char *command, const char *next);

/* Takes over the text. `tid` is the thread whose stack goes with it, or 0. */
void add_evidence(Examination *examination, Finding *finding, char *text, int tid);

void add_lock(Finding *finding, const Lock *lock);

/* Evidence for the first few waiters whose stacks differ. `what` is what they wait for, such as "it". */
void add_waiters(Examination *examination, Finding *finding, const Lock *lock, const char *what);

/* Whether it is a native lock, or other wait, of .NET's runtime itself. */
bool is_runtimes_own(const Examination *examination, const Lock *lock);

/* Whether it is a .NET lock whose holder is an idle worker of the thread pool. */
bool is_left_behind(const Examination *examination, const Lock *lock);

/* Adds a finding in place of the crash, and returns true, if that is the end of an unhandled .NET exception. A crash
 * that ends a managed stack overflow is called so. */
bool explain_abort(Examination *examination, Finding *crash);

Rule rule_blocked_finalizer, rule_starvation, rule_async_hangs, rule_out_of_memory;
Rule rule_crash, rule_deadlocks, rule_lost_holders, rule_contention, rule_corruption, rule_leaks, rule_owners,
    rule_fragmentation, rule_limits;
Rule rule_managed_corruption, rule_growth, rule_handles, rule_assemblies, rule_managed_fragmentation,
    rule_managed_owners;
