/* Threads at breakpoints. */
#pragma once

#include "target/events.h"

enum { TRAP_INSTRUCTION = 0xcc, MAX_IMITATED_BYTES = 4 };

/* If the thread has run into a breakpoint of ours, even one whose signal is still on its way, this puts it back before
 * that, drops the signal and returns true. */
bool trap_take_back(const Tracer *tracer, Tracee *tracee);

/* Has a stopped thread run one instruction, with no breakpoint in its way. It is left within the call if that is a
 * system call, and before its signal if it faults. */
void trap_step(const Target *target, Tracee *tracee);

/* Does what the thread's next instruction would, if that is one that functions usually begin with. */
bool trap_imitate(int tid, const uint8_t code[MAX_IMITATED_BYTES]);
