/* A Portable PDB: the source line of each IL offset. It borrows the file's bytes. */
#pragma once

#include "symbols/ecma/metadata.h"

enum { MAX_DOCUMENT_NAME = 4 * KIB };

/* What ties a PDB to one build of an assembly. */
typedef struct {
    Guid guid;
    uint32_t stamp;
} PdbId;

typedef struct {
    Metadata metadata;
    PdbId id;
} Pdb;

typedef struct {
    char *file; /* the caller frees it */
    unsigned line;
} SourceLine;

bool pdb_id_equal(PdbId a, PdbId b);

MUST_USE Error *pdb_read(Cursor file, Pdb *pdb);

/* Finds the last sequence point at or before `il_offset` that is not hidden, as the runtime does. `found` is all zeros
 * if there is none. Returns false if the method's entry is damaged. */
bool pdb_find_line(Pdb *pdb, Token method, uint32_t il_offset, SourceLine *found);

/* The name of the local variable that has this slot at `il_offset`, or NULL. The caller frees it. */
char *pdb_local_name(Pdb *pdb, Token method, uint32_t il_offset, uint32_t slot);
