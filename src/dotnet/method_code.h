/* Methods as the runtime has them: their descriptors, their IL and their compiled code. */
#pragma once

#include "dotnet/types.h"
#include "symbols/ecma/il.h"

/* False if no method descriptor is there. */
bool method_at(Runtime *runtime, Address descriptor, SosMethod *method);

/* As its metadata has it, so "MoveNext" stays: "Shop.Order.Total(int kind)". The caller frees it. */
char *method_descriptor_name(Runtime *runtime, const SosMethod *method);

typedef struct {
    Address descriptor; /* 0 if the address is in no method, nor a stub that leads to one */
    Range range;        /* empty for a stub */
    const char *kind;   /* static: "JIT", "PreJIT" or "NONE" */
    bool is_jitted;
} MethodCode;

MethodCode method_code_at(Runtime *runtime, Address address);

typedef struct {
    Address code;
    const char *tier; /* static; SOS's word for it */
} CodeVersion;

/* Each time that it has been compiled. The caller frees the items. */
typedef VECTOR(CodeVersion) CodeVersions;
CodeVersions method_versions(Runtime *runtime, Address descriptor);

/* The DAC's object for the code at an address, or 0. The caller releases it. */
DacObject method_instance_at(Runtime *runtime, Address address);

/* Where the arguments of the code with this entry are in their places; the entry itself if that is not known. */
Address method_prologue_end(Runtime *runtime, Address entry);

typedef struct {
    Address entry; /* 0 if it has none yet */
    Address descriptor;
} MethodSlot;

/* With the inherited virtual ones. The caller frees the items. */
typedef VECTOR(MethodSlot) MethodSlots;
MethodSlots type_methods(Runtime *runtime, const ManagedType *type);

/* The body borrows `*bytes`, which the caller frees even after an error. */
Error *method_il(Runtime *runtime, const SosMethod *method, IlBody *body, void **bytes);
