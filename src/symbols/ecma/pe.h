/* The PE file around an assembly, PE32 or PE32+, with IL alone or ReadyToRun code too. It borrows the file's bytes. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

typedef struct {
    Cursor file;
    Cursor sections;
    Cursor debug_entries;
    Cursor metadata;
    Cursor resources; /* the managed ones */
} PeImage;

typedef enum { PE_DEBUG_CODEVIEW = 2, PE_DEBUG_EMBEDDED_PDB = 17 } PeDebugType;

typedef struct {
    uint32_t type;
    uint32_t stamp;
    uint16_t minor_version;
    Cursor data;
} PeDebugEntry;

/* Fails unless the file is whole and has .NET metadata. */
MUST_USE Error *pe_read(Cursor file, PeImage *image);

/* From a relative virtual address to the end of its section. The cursor has failed if the file holds no such bytes. */
Cursor pe_at(const PeImage *image, uint32_t address);

/* Steps `entries`, which starts as a copy of `debug_entries`. Returns false at their end. */
bool pe_next_debug_entry(const PeImage *image, Cursor *entries, PeDebugEntry *entry);
