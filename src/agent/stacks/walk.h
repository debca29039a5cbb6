/* Unwinds the calling thread. Async-signal-safe, and no stack, however damaged, makes it fault. */
#pragma once

#include <ucontext.h>

#include "agent/modules.h"
#include "unwind/registers_x86_64.h"
#include "unwind/rule_x86_64.h"

/* The caller provides the arrays. */
typedef struct {
    Address *pcs;
    Rule *rules; /* rules[i] leads from frame i to frame i + 1 */
    ModuleId *modules;
    size_t capacity;
    size_t count;
    size_t depth; /* `count`, or one less if the last pc turned out to be no frame */
    StackEnd end;
    bool repeatable; /* wherever these rules find these pcs, a walk gives this very trace */
} Trace;

/* From a return address and the sp and bp that go with it, by one cached rule for each frame. */
void walk_quickly(Trace *out, Address pc, Address sp, Address bp);

/* From an interrupted context, or from here if that is NULL, with every register. */
void walk_thoroughly(Trace *trace, const ucontext_t *context);

/* A thorough walk, frame by frame. */
typedef struct {
    Registers registers;
    Address pc;
    ModuleId module;
    StackEnd end; /* once a step has failed */
} Walker;

/* At an interrupted context, or at the caller if that is NULL. */
Walker walker_at(const ucontext_t *context);
bool walker_step(Walker *walker);

/* Of another thread, from the two registers that /proc tells. It ends with the first address that is in no module.
 * Returns the count. */
size_t walk_blocked(Address sp, Address pc, Address *pcs, ModuleId *modules, size_t capacity);

/* Whether the thread at `from`, or the calling one, is within the handler that was given the context `signal`. */
bool walk_passes_signal(const ucontext_t *from, const ucontext_t *signal);

/* Whether libc was interrupted in a call of abort. */
bool walk_finds_abort(const ucontext_t *context);

/* The registers of whoever called exit, or the agent. The frames within hold nothing of the program's, but lie over its
 * dead ones, whose leftovers show through. */
Registers walk_out_of_exit(void);
