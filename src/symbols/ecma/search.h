/* Picks the assembly of a module, and the PDB of an assembly. A search returns a path that the caller frees, or NULL
 * after adding a note on what was wanted and what was there instead. */
#pragma once

#include "symbols/ecma/assembly.h"
#include "symbols/ecma/catalog.h"
#include "symbols/ecma/managed.h"

typedef struct {
    char text[48];
} IdText;

char *search_assembly(Catalog *catalog, const ManagedModule *module, TextList *notes);

/* `assembly` was read from `path`, and names a Portable PDB. */
char *search_pdb(Catalog *catalog, const Assembly *assembly, const char *path, TextList *notes);

/* A GUID with dashes. A PDB ID has its stamp after a slash. */
IdText mvid_text(Guid mvid);
IdText pdb_id_text(PdbId id);
