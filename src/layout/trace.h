/* The frames of a stack as a user sees them. A replaced function is one frame under its own name, which also stands
 * for the frames of libc beneath it, and the agent's other frames do not show. */
#pragma once

#include <elf.h>

#include "layout/record.h"
#include "layout/stack.h"

/* A place in the agent's table of modules. 0 is code that belongs to no module, such as a JIT compiler's. */
typedef uint16_t ModuleId;

enum { MODULE_NONE, MODULE_AGENT, MODULE_LIBC };

/* A module's dynamic symbols. Those of the agent are the functions that it replaces. */
typedef struct {
    const Elf64_Sym *symbols;
    size_t count;
    const char *names; /* ends with a NUL */
    size_t names_size;
    Address bias;
} Exports;

typedef struct {
    const char *function; /* the allocator's function, if one comes before the frames */
    const Address *pcs;
    const ModuleId *modules;
    size_t depth;
    StackEnd end;
    const Gap *gaps; /* for each frame, or NULL */
} TraceView;

typedef struct {
    const char *function;
    Address pc; /* may carry PC_EXACT */
    ModuleId module;
} VisibleFrame;

/* Set the first two fields, and the rest to zero. */
typedef struct {
    const TraceView *trace;
    const Exports *replaced;
    size_t position;
    bool started;
} FrameReader;

/* The name of the symbol that holds this address, or NULL. */
const char *exports_name_at(const Exports *exports, Address address);

TraceView trace_view_of(const Stack *stack);

bool frames_next(FrameReader *reader, VisibleFrame *frame);
