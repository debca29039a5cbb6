/* The system calls that threads wait in. */
#pragma once

#include "model/wait.h"
#include "target/target.h"

enum { NO_CALL = -1, CALL_ARGUMENTS = 6 };

typedef struct {
    long number;
    uint64_t arguments[CALL_ARGUMENTS];
} Call;

/* "futex", or "system call 450". The caller frees it. */
char *call_name(const Call *call);

/* As far as the number alone tells. */
WaitKind call_kind(long number);

/* The descriptor that it waits on, if it is just one, or else -1. */
int call_descriptor(const Target *target, const Call *call);

/* Whether a thread of a live process can be stopped in it without the program being able to tell. */
bool call_resumes_exactly(const Target *target, const Call *call);

/* Whether a stop would make it return with only part of its bytes moved. */
bool call_is_long_transfer(const Call *call);

typedef enum {
    ENDING_OTHER,
    ENDING_WAIT,      /* it is returning from a call that waits */
    ENDING_CUT_SHORT, /* and this is a transfer that the stop may have ended early */
} CallEnding;

/* For a thread that we have stopped, from its registers as ptrace saves them. */
CallEnding call_ending(const Target *target, const void *saved);

/* Whether it has done nothing if it fails with EINTR, and so may be started again. */
bool call_may_start_again(long number);
