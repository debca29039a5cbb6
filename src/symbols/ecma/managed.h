/* Names .NET methods and their lines from assemblies and Portable PDBs on disk. It needs no .NET. */
#pragma once

#include "model/finding.h"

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

/* The name of the local variable in this slot, if the PDB has one that is in scope. The caller frees it. */
char *managed_local_name(ManagedSymbolizer *symbolizer, const ManagedPlace *place, uint32_t slot);
