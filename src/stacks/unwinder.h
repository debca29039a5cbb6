/* Unwinds the threads of a target, by the call-frame information of its modules and the unwind data of managed code. */
#pragma once

#include "dotnet/frames.h"
#include "symbols/symbolizer.h"
#include "target/modules.h"
#include "unwind/expression.h"

enum { MAX_UNWOUND_FRAMES = 4096 };

typedef struct {
    VECTOR(RecordFrame) frames;
    StackEnd end;
    bool lacks_register; /* it is cut only because some register was not given */
    int lacks_file;      /* it is cut because this module's file is not to be had; or NO_MODULE */
    Address derived_bp;  /* the first frame pointer that was not given, but worked out from the code; or 0 */
} Unwound;

typedef struct Unwinder Unwinder;

/* All of these must outlive it. The symbolizer finds the modules' files. `managed` is NULL without .NET. */
Unwinder *unwinder_create(const Target *target, const MappingList *mappings, const ModuleList *modules,
                          Symbolizer *symbolizer, ManagedCode *managed);
void unwinder_destroy(Unwinder *unwinder);

/* The call-frame information of the module that holds the address; it may be empty. */
const CfiTable *unwinder_table_at(Unwinder *unwinder, Address address);

/* Makes it an empty stack that is cut. */
void unwound_clear(Unwound *unwound);

/* Replaces what `unwound` holds. Stacks are read through `stack`. */
void unwinder_walk(Unwinder *unwinder, Registers registers, const WordReader *stack, Unwound *unwound);

/* For a target that stands still. Also gives the registers of each frame, unless `states` is NULL. */
typedef VECTOR(Registers) RegisterList;
void unwinder_trace(Unwinder *unwinder, Registers registers, Unwound *unwound, RegisterList *states);

/* Where a register of one of those frames is kept until that frame runs again. */
typedef enum {
    KEPT_NOWHERE,
    KEPT_IN_THREAD,
    KEPT_IN_MEMORY,
    KEPT_IN_FLUX /* an interrupted function is just saving or restoring it */
} RegisterKeeping;

RegisterKeeping unwinder_find_register(Unwinder *unwinder, const Unwound *unwound, const RegisterList *states,
                                       size_t frame, unsigned number, Address *address);
