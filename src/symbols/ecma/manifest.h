/* What an assembly says of itself, of those that it needs, and of its resources. All of it borrows the metadata. */
#pragma once

#include "symbols/ecma/metadata.h"

enum { KEY_TOKEN_BYTES = 8 };

typedef struct {
    const char *name;
    const char *culture; /* "neutral" if it has none */
    char version[sizeof "65535.65535.65535.65535"];
    Cursor public_key;                       /* empty if it has none, or only the token is given */
    char key_token[2 * KEY_TOKEN_BYTES + 1]; /* in hex, or "null" */
} AssemblyIdentity;

/* `row` is of the table of assemblies, or of that of references to them. */
AssemblyIdentity manifest_identity(Metadata *metadata, Token row);

/* The text that the assembly's attribute of this type was given, for the caller to free; or NULL. */
char *manifest_attribute(Metadata *metadata, const char *namespace, const char *name);

typedef struct {
    const char *name;
    bool is_public;
    const char *holder; /* the other file or assembly that has it, or NULL */
    bool has_size;
    uint32_t size;
} ManifestResource;

/* `resources` are those of a PeImage, or empty. */
ManifestResource manifest_resource(Metadata *metadata, Token row, Cursor resources);
