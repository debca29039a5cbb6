/* Names .NET methods and their lines from assemblies and Portable PDBs on disk. It needs no .NET. */
#pragma once

#include "model/finding.h"

enum { MVID_BYTES = 16 };

typedef struct {
    const char *name; /* a file name or a path; may be NULL */
    bool has_mvid;
    uint8_t mvid[MVID_BYTES]; /* in the order in which a GUID's hex digits are printed */
} ManagedModule;

#define NO_IL_OFFSET UINT32_MAX

/* What a runtime has told of an address. Only a method that is in metadata has a module and a token. */
typedef struct ManagedPlace {
    const char *function; /* may be NULL */
    ManagedModule module;
    uint32_t token;
    uint32_t il_offset;
} ManagedPlace;

typedef struct ManagedSymbolizer ManagedSymbolizer;

/* `folders` are searched for assemblies and PDBs, and must outlive the symbolizer. */
ManagedSymbolizer *managed_symbolizer_create(const OptionList *folders);
void managed_symbolizer_destroy(ManagedSymbolizer *symbolizer);

/* Fills `frame`: its function, its module, `managed`, and its file and line where they can be known. A module without
 * an MVID is matched by name, and the frame is marked as unverified. Returns false, with `frame` untouched, if the
 * method cannot be named. Whatever is missing, damaged or does not match is added to `notes`, once, with its MVID or
 * PDB ID. */
bool symbolize_managed(ManagedSymbolizer *symbolizer, const ManagedModule *module, uint32_t token, uint32_t il_offset,
                       Frame *frame, TextList *notes);
