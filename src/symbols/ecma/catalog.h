/* The files that may be assemblies or PDBs, and which build each is of. Folders are listed when they are first needed,
 * and a file is examined once. */
#pragma once

#include "model/finding.h"
#include "symbols/ecma/pdb.h"

typedef enum { FILE_UNEXAMINED, FILE_UNUSABLE, FILE_ASSEMBLY, FILE_PDB } FileKind;

typedef struct {
    char *path;
    FileKind kind;
    PdbId id;          /* an assembly has its MVID here, with no stamp */
    char *module_name; /* what an assembly calls itself */
    bool is_reference;
    char *problem; /* why it is unusable; NULL if there is no such file */
} CatalogFile;

typedef VECTOR(CatalogFile) CatalogFiles;

typedef struct {
    bool listed;
    bool cut; /* there were more than MAX_SEARCHED_FILES */
    CatalogFiles files;
} Shelf;

/* All zeros but `folders` is a new one. */
typedef struct {
    const OptionList *folders;
    Shelf given;
    Shelf system;
} Catalog;

/* The files under `folders`, and those of the .NET installations on this machine. */
CatalogFiles *catalog_given(Catalog *catalog);
CatalogFiles *catalog_system(Catalog *catalog);
void catalog_deinit(Catalog *catalog);

/* Fills in all that follows `path`, unless that has been done. */
void catalog_examine(CatalogFile *file);
void catalog_files_deinit(CatalogFiles *files);

/* Maps a regular file, and opens nothing else. `bytes` is all zeros after a failure, which unmap_file allows. */
MUST_USE Error *map_file(const char *path, Cursor *bytes);
void unmap_file(Cursor *bytes);
