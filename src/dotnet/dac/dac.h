/* The runtime's data access library, in a confined helper process. If it crashes or hangs, that call and all later ones
 * fail, and dac_failure says why. */
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "dotnet/dac/protocol.h"
#include "dotnet/sos.h"

typedef struct Dac Dac;

/* One of its objects; 0 is none. */
typedef uint64_t DacObject;

/* How it sees the target. */
typedef struct {
    size_t (*read)(void *context, Address address, void *out, size_t size);
    bool (*thread)(void *context, int inner_tid, ThreadContext *out);
    void *context;
    Address runtime_base;
    unsigned user; /* whom the helper becomes, if we are root */
    unsigned group;
} DacTarget;

/* `library` is an open descriptor. The Dac must be destroyed even after an error. */
Error *dac_start(int library, const DacTarget *target, Dac **started, DacObject *process);
void dac_destroy(Dac *dac);

/* Static, or NULL while it works. */
const char *dac_failure(const Dac *dac);

typedef VECTOR(Visit) VisitList;

typedef struct {
    ArgumentKind kind;
    uint64_t value; /* or the size */
    void *data;
} DacArgument;

#define VALUE(number) ((DacArgument){ARGUMENT_VALUE, (uint64_t)(number), NULL})
#define IN(pointer) ((DacArgument){ARGUMENT_IN, sizeof *(pointer), (void *)(pointer)})
#define OUT(pointer) OUT_ARRAY(pointer, 1)
#define OUT_ARRAY(pointer, count) ((DacArgument){ARGUMENT_OUT, (count) * sizeof *(pointer), (pointer)})
#define IN_OUT(pointer) ((DacArgument){ARGUMENT_IN_OUT, sizeof *(pointer), (pointer)})
#define VISITOR(list)                                                                              \
    ((DacArgument){ARGUMENT_VISITOR, 0, (list)}) /* a call back; each call is added to a VisitList \
                                                  */

/* Calls the method in this slot of the object's table: DAC_CALL(dac, object, SLOT, VALUE(address), OUT(&data)). Gives
 * its result, which is negative for a failure. Outputs are zeros if the DAC has failed. */
#define DAC_CALL(dac, object, slot, ...) \
    dac_call((dac), (object), (slot), (DacArgument[MAX_DAC_ARGUMENTS + 1]){__VA_ARGS__})
int32_t dac_call(Dac *dac, DacObject object, unsigned slot, const DacArgument *arguments);

/* 0 if the object does not have that interface. */
DacObject dac_query(Dac *dac, DacObject object, const InterfaceId *id);
void dac_release(Dac *dac, DacObject object);

/* For a method that gives a pointer to a string of its own. The caller frees the copy. */
char *dac_text(Dac *dac, uint64_t pointer);

/* The DAC can change the target only through such a function, and only until NULL is given here. */
typedef bool DacWriter(void *context, Address address, const void *bytes, size_t size);
void dac_allow_writing(Dac *dac, DacWriter *write, void *context);

/* Drops what the helper has kept of the target's memory. */
void dac_forget(Dac *dac);
