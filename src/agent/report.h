/* Turns an incident into a record and gets it out: to the launcher, or else to the log and --out. One thread reports
 * at a time. Async-signal-safe. */
#pragma once

#include <signal.h>
#include <ucontext.h>

#include "layout/record.h"
#include "layout/stack.h"

/* Who did something to a block. All zeros is nobody. */
typedef struct {
    const Stack *stack;
    uint32_t thread;
} Actor;

typedef struct {
    Incident incident;
    /* The access stack is `access` if that is set, or else that of `context`, or else the caller's. */
    const Stack *access;
    const ucontext_t *context;
    Actor actors[ROLE_COUNT]; /* of the other roles */

    /* For --check. `describe` runs only for a finding that is new, while no other thread reports. */
    uint64_t identity; /* 0: the problem and the access stack tell it from others */
    void (*describe)(Record *record, Writer *verdict, const void *facts);
    const void *facts;
} Report;

static inline Report report_of_problem(Problem problem)
{
    return (Report){.incident = {.kind = problem_facts[problem].kind, .problem = problem}};
}

/* Reports the finding, or counts it if it is a repeat. Returns whether it must end the process. If so, other threads
 * that try to report from now on wait for that end. */
bool report_finding(const Report *report);

/* Reports, and returns only if the program may carry on. */
void report_error(const Report *report);

_Noreturn void report_die(void);

/* The same in the handler of a fault, for which it may return true. */
bool report_die_at_fault(const siginfo_t *info, ucontext_t *context);

/* All that report_die does before the end. Returns the status that it would exit with. */
int report_last_words(void);

/* Takes the turn to report, for a crash. If its holder does not finish within a few seconds, it is taken by force. */
void report_seize(void);
void report_release(void);

/* Waits for a report that another thread is making. Returns the status that the process should exit with. */
int report_conclude(int status, bool fatal);

/* Calls `work` while no other thread is in the middle of a report, with the program's signals held off. */
void report_exclusively(void (*work)(void));

void report_leak(const Stack *allocated, const LeakFacts *facts, Noticed noticed);

/* NULL says that leaks could not be checked. */
void report_leak_totals(const LeakFacts totals[LEAK_CLASS_COUNT]);

/* `allocated` is for an entry of a ranking. */
void report_statistics(const Statistics *statistics, const Stack *allocated);

/* Each ends with a newline, and is safe for a terminal. */
void report_message(const char *lines);

void report_unchecked(const char *program, Obstacle obstacle);

/* Asks the launcher whether --focus names a function of this site. */
bool report_ask_focus(const Stack *allocated);

/* Lets the launcher compare the P/Invoke that this thread is binding with its function. */
void report_binding(const char *symbol, Address function, const Stack *stack);

void report_after_fork(void);
