#include "symbols/ecma/assembly.h"

#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "symbols/ecma/il.h"
#include "symbols/ecma/members.h"

enum { CODEVIEW_MAGIC = 0x53445352, CODEVIEW_PORTABLE = 0x504d, EMBEDDED_MAGIC = 0x4244504d, MAX_DEFLATE_RATIO = 1032 };
enum { MAX_DEBUG_ENTRIES = 64 };

/* A ReadyToRun image also names a PDB for its native code. */
static bool is_for_native_code(const char *path)
{
    const char *suffix = strstr(path, ".ni.pdb");
    return suffix && text_equal(suffix, ".ni.pdb");
}

static void read_codeview(Assembly *assembly, PeDebugEntry entry)
{
    bool portable = entry.minor_version == CODEVIEW_PORTABLE;
    if (cursor_unsigned(&entry.data, 4) != CODEVIEW_MAGIC)
        return;
    PdbId id = {cursor_guid(&entry.data), entry.stamp};
    cursor_take(&entry.data, 4); /* its age */
    const char *path = cursor_string(&entry.data);
    if (entry.data.failed || assembly->pdb_format == PDB_PORTABLE || (!portable && is_for_native_code(path)))
        return;
    assembly->pdb_format = portable ? PDB_PORTABLE : PDB_WINDOWS;
    assembly->pdb_id = id;
    assembly->pdb_path = path;
}

static void read_debug_entries(Assembly *assembly)
{
    Cursor entries = assembly->image.debug_entries;
    PeDebugEntry entry;
    for (unsigned i = 0; i < MAX_DEBUG_ENTRIES && pe_next_debug_entry(&assembly->image, &entries, &entry); i++) {
        if (entry.type == PE_DEBUG_CODEVIEW) {
            read_codeview(assembly, entry);
        } else if (entry.type == PE_DEBUG_EMBEDDED_PDB) {
            assembly->embeds_pdb = true;
            assembly->deflated_pdb = entry.data;
        }
    }
}

Error *assembly_read(Cursor file, Assembly *assembly)
{
    *assembly = (Assembly){0};
    Metadata *metadata = &assembly->metadata;
    Error *error = pe_read(file, &assembly->image);
    if (error || (error = metadata_read(assembly->image.metadata, metadata)))
        return error;
    assembly->name = metadata_string(metadata, token_of(TABLE_MODULE, 1), MODULE_NAME);
    assembly->mvid = metadata_guid(metadata, token_of(TABLE_MODULE, 1), MODULE_MVID);
    if (metadata->failed)
        return error_create(0, "its name or MVID is damaged");
    assembly->is_reference = compiler_attribute(metadata, token_of(TABLE_ASSEMBLY, 1), "ReferenceAssemblyAttribute");
    read_debug_entries(assembly);
    return NULL;
}

bool assembly_has_il_offset(Assembly *assembly, Token method, uint32_t il_offset)
{
    metadata_begin(&assembly->metadata);
    return il_offset < il_code_size(pe_at(&assembly->image, metadata_number(&assembly->metadata, method, METHOD_BODY)));
}

static bool inflate_exactly(Cursor packed, uint8_t *bytes, size_t size)
{
    z_stream stream = {
        .next_in = packed.at, .avail_in = (uInt)cursor_left(&packed), .next_out = bytes, .avail_out = (uInt)size};
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return false;
    bool whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
    inflateEnd(&stream);
    return whole;
}

Error *assembly_inflate_pdb(const Assembly *assembly, uint8_t **bytes, size_t *size)
{
    Cursor packed = assembly->deflated_pdb;
    uint64_t magic = cursor_unsigned(&packed, 4);
    *size = cursor_unsigned(&packed, 4);
    *bytes = NULL;
    if (magic != EMBEDDED_MAGIC || *size > cursor_left(&packed) * MAX_DEFLATE_RATIO)
        return error_create(0, "its header is damaged");
    if (*size > MAX_EMBEDDED_PDB)
        return error_create(0, "it is larger than %dM", MAX_EMBEDDED_PDB / MIB);
    *bytes = allocate(*size, 1);
    if (inflate_exactly(packed, *bytes, *size))
        return NULL;
    free(*bytes);
    *bytes = NULL;
    return error_create(0, "its compressed data is damaged");
}
