/* What refers to managed objects from outside the heap: handles, frames and static fields. */
#pragma once

#include "dotnet/types.h"

typedef enum {
    HANDLE_WEAK_SHORT,
    HANDLE_WEAK_LONG,
    HANDLE_STRONG,
    HANDLE_PINNED,
    HANDLE_REF_COUNTED = 5,
    HANDLE_DEPENDENT,
    HANDLE_ASYNC_PINNED,
    HANDLE_SIZED_REF,
    HANDLE_WEAK_INTERIOR = 10,
    HANDLE_OTHER,
    HANDLE_KIND_COUNT
} HandleKind;

typedef struct {
    Address address;
    Address object;    /* or 0 */
    Address dependent; /* which lives as long as the object does */
    HandleKind kind;
    bool is_strong;
} GcHandle;

/* SOS's word for it, such as "WeakShort". */
const char *handle_kind_name(HandleKind kind);

/* The caller frees the items, here and below, even after an error. */
typedef VECTOR(GcHandle) GcHandles;
Error *gc_handles_read(Runtime *runtime, GcHandles *handles);
void gc_handles_deinit(GcHandles *handles);

typedef struct {
    Address slot;   /* 0 in a register */
    Address object; /* or an address within it */
    Address code;   /* where its frame is; 0 for a frame of the runtime's */
    bool pins;
    Address frame; /* that frame of the runtime's, or 0 */
} StackReference;

/* Of a thread that is running managed code, some may be missing. */
typedef VECTOR(StackReference) StackReferences;
Error *gc_stack_references(Runtime *runtime, int inner_tid, StackReferences *references);

/* Whether the full name of the method that has the reference begins so. */
bool stack_reference_is_in(Runtime *runtime, const StackReference *reference, const char *method);

/* Addresses within the objects that handles and frames pin. */
Error *gc_pinned_read(Runtime *runtime, AddressList *pinned);

typedef struct {
    Address slot; /* within an array of the runtime's */
    const ManagedField *field;
    int inner_tid; /* for a thread's own, or 0 */
} StaticSlot;

/* The static fields that can hold a reference. A generic type's are found only if it is among `more_types`. Those of
 * collectible types are no roots, and are left out. */
typedef VECTOR(StaticSlot) StaticSlots;
StaticSlots gc_static_slots(Runtime *runtime, const AddressList *more_types);

/* The slow part of that, for which the target may run. It makes no collectible type known. */
void gc_learn_static_types(Runtime *runtime);
