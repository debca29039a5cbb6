/* .NET assemblies with their IL and manifests, and the PDBs embedded in them. */
#include "fuzz.h"

#include <stdlib.h>

#include "base/memory.h"
#include "symbols/ecma/assembly.h"
#include "symbols/ecma/il.h"
#include "symbols/ecma/manifest.h"
#include "symbols/ecma/method_name.h"
#include "symbols/ecma/signature.h"

enum { MAX_METHODS = 200, MAX_IL = 1000, MAX_MANIFEST_ROWS = 8 };

static void read_il(Assembly *assembly, Token method)
{
    Metadata *metadata = &assembly->metadata;
    IlBody body;
    char text[256];
    Writer out = WRITER_OVER(text);
    metadata_begin(metadata);
    if (!il_read_body(pe_at(&assembly->image, metadata_number(metadata, method, METHOD_BODY)), &body))
        return;
    il_write_token(&out, metadata, body.locals, method);
    for (uint32_t offset = 0;
         offset < MAX_IL && (offset = il_write_instruction(&out, &body, offset, metadata, method));)
        writer_truncate(&out, 0);
    for (IlClause clause; il_next_clause(&body, &clause); writer_truncate(&out, 0))
        il_write_token(&out, metadata, clause.type, method);
    write_field_type(&out, metadata, token_of(TABLE_FIELD, token_row(method)));
}

static void read_manifest(Assembly *assembly)
{
    Metadata *metadata = &assembly->metadata;
    metadata_begin(metadata);
    manifest_identity(metadata, token_of(TABLE_ASSEMBLY, 1));
    free(manifest_attribute(metadata, "System.Runtime.Versioning", "TargetFrameworkAttribute"));
    for (uint32_t row = 1; row <= MAX_MANIFEST_ROWS; row++) {
        metadata_begin(metadata);
        manifest_identity(metadata, token_of(TABLE_ASSEMBLY_REF, row));
        manifest_resource(metadata, token_of(TABLE_RESOURCE, row), assembly->image.resources);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Assembly assembly;
    Error *error = assembly_read(cursor_over(data, size), &assembly);
    for (uint32_t row = 1; !error && row <= min_u64(assembly.metadata.tables[TABLE_METHOD].count, MAX_METHODS); row++) {
        free(method_name(&assembly.metadata, token_of(TABLE_METHOD, row)));
        assembly_has_il_offset(&assembly, token_of(TABLE_METHOD, row), row);
        read_il(&assembly, token_of(TABLE_METHOD, row));
    }
    if (!error)
        read_manifest(&assembly);
    AUTO_FREE uint8_t *inflated = NULL;
    if (!error && assembly.embeds_pdb && !(error = assembly_inflate_pdb(&assembly, &inflated, &size)))
        error = pdb_read(cursor_over(inflated, size), &(Pdb){0});
    error_destroy(error);
    return 0;
}
