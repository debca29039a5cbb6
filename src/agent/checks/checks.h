/* The checks of --check. Each is a file with its hooks (hook.h), and a row in checks.c. */
#pragma once

#include "agent/report.h"

typedef enum {
    CHECK_START,
    CHECK_AFTER_FORK,  /* in the child */
    CHECK_SETTLE,      /* the thread must report what it has put off */
    CHECK_THREAD_EXIT, /* after the program's destructors */
    CHECK_CRASH,       /* the other threads are halted, and libc may not be called */
    CHECK_FINISH,
    CHECK_EVENT_COUNT,
} CheckEvent;

/* Any of these may be NULL. */
typedef struct {
    void (*on[CHECK_EVENT_COUNT])(void);
    void (*block_ends)(Range block, const Stack *stack); /* one with SLOT_WATCHED, whose bytes are still whole */
    bool (*claim_fault)(const siginfo_t *info, ucontext_t *context); /* of SIGSEGV */
} Check;

/* These reach the checks that are on. */
void checks_start(void);
void checks_tell(CheckEvent event);
void checks_block_ends(Range block, const Stack *stack);
bool checks_claim_fault(int number, const siginfo_t *info, ucontext_t *context);

/* Whether the call that has this stack came from the .NET runtime itself. */
bool checks_caller_is_dotnet(const Stack *stack);
