/* What the agent does beyond reporting crashes. libinquest.so has the guarded heap here, and libinquest-crash.so has
 * nothing. */
#pragma once

#include "agent/agent.h"

typedef struct {
    void (*prepare)(void); /* once the settings are read; it may be before libc is initialized */
    void (*start)(void);   /* before signals_init */
    void (*after_fork)(void);
    void (*thread_exit)(void);
    void (*before_exec)(void);
    void (*publish_counts)(void);
    /* Has modules_forget called when the loader frees this entry. */
    void (*watch_module)(const void *map);
    /* Returns whether the fault was the checker's and has been dealt with. */
    bool (*claim_fault)(int number, const siginfo_t *info, ucontext_t *context);
    void (*before_crash)(const ucontext_t *context);
    /* As agent_finish. With ENDING_WITH_FLUSH it has flushed the streams. */
    int (*finish)(int status, Ending ending);
} Checker;

/* NULL in the library that only reports crashes. */
extern HIDDEN const Checker *const checker;
