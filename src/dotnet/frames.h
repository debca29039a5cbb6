/* What an address in managed code is, and how to step from there to the caller. The DAC is asked once about each
 * method, and needs no thread to stand still for that. */
#pragma once

#include "dotnet/unwind_info.h"

typedef struct ManagedCode ManagedCode;

typedef enum {
    CODE_UNASKED, /* the runtime cannot be asked */
    CODE_STUB,    /* or any other that is no method's */
    CODE_METHOD
} CodeKind;

typedef struct {
    CodeKind kind;
    const ManagedPlace *place; /* the runtime's symbolizer owns it */
    bool has_row;
    CfiRow row;
    Address start;        /* of the method's code */
    uint64_t fingerprint; /* 0 unless that code may be freed, and its memory used again */
} CodeFacts;

/* The runtime must outlive it, and gets a note if it cannot be asked. */
ManagedCode *managed_code_create(Runtime *runtime);
void managed_code_destroy(ManagedCode *code);

/* The target has run, and may have compiled more. */
void managed_code_age(ManagedCode *code);

/* Like target_read, but what a core lacks of an assembly comes from its file. */
size_t managed_code_read(ManagedCode *code, Address address, void *out, size_t size);

/* `pc` is a return address unless it is `exact`. */
CodeFacts managed_code_at(ManagedCode *code, Address pc, bool exact);

/* Of the method whose code is at the address. They hold until the next question. */
const MethodParts *managed_code_parts(ManagedCode *code, Address address);

/* As find_managed_frame, for whichever thread has this stack. */
bool managed_code_resume(ManagedCode *code, const Registers *first, Address last, Registers *found);

/* Whether the same method is still there. */
bool managed_code_holds(ManagedCode *code, Address start, uint64_t fingerprint);

static inline bool frame_is_generated(const RecordFrame *frame)
{
    return !frame->function && frame->module == NO_MODULE;
}

/* Names the managed frames of a stack that the agent has recorded. */
void managed_code_name_stack(ManagedCode *code, RecordStack *stack);
