/* An assembly: which build it is, and what it says about its PDB. It borrows the file's bytes. */
#pragma once

#include "symbols/ecma/pdb.h"
#include "symbols/ecma/pe.h"

enum { MAX_EMBEDDED_PDB = 256 * MIB };

typedef enum { PDB_NONE, PDB_PORTABLE, PDB_WINDOWS } PdbFormat;

typedef struct Assembly {
    PeImage image;
    Metadata metadata;
    const char *name; /* of its module, as in "App.dll" */
    Guid mvid;
    bool is_reference; /* it is for compiling against, and cannot run */

    PdbFormat pdb_format;
    PdbId pdb_id;
    const char *pdb_path; /* where the compiler wrote it */
    bool embeds_pdb;
    Cursor deflated_pdb;
} Assembly;

MUST_USE Error *assembly_read(Cursor file, Assembly *assembly);

/* Whether the offset lies in the method's IL. */
bool assembly_has_il_offset(Assembly *assembly, Token method, uint32_t il_offset);

/* Unpacks the PDB of an assembly that embeds one. The caller frees `*bytes`, which is NULL after a failure. */
MUST_USE Error *assembly_inflate_pdb(const Assembly *assembly, uint8_t **bytes, size_t *size);
