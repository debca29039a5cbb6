#include "symbols/ecma/pdb.h"

#include <string.h>

#include "base/memory.h"
#include "base/writer.h"

enum { HIDDEN_LINE = 0xfeefee, MAX_LINE = 0x1fffffff };

/* Walks a method's sequence points. Each is stored as its difference from the one before. */
typedef struct {
    Cursor blob;
    bool started;
    uint32_t document;
    uint64_t il_offset;
    int64_t line; /* of the last point that had one */
    bool hidden;
} Points;

bool pdb_id_equal(PdbId a, PdbId b)
{
    return memcmp(a.guid.bytes, b.guid.bytes, sizeof a.guid.bytes) == 0 && a.stamp == b.stamp;
}

Error *pdb_read(Cursor file, Pdb *pdb)
{
    static const char windows_magic[] = "Microsoft C/C++ ";
    if (cursor_left(&file) >= sizeof windows_magic && memcmp(file.at, windows_magic, sizeof windows_magic - 1) == 0)
        return error_create(0, "it is a Windows PDB, which is not supported");
    Error *error = metadata_read(file, &pdb->metadata);
    if (error)
        return error;
    Cursor id = pdb->metadata.pdb_id;
    pdb->id.guid = cursor_guid(&id);
    pdb->id.stamp = (uint32_t)cursor_unsigned(&id, 4);
    return id.failed ? error_create(0, "it has no PDB ID") : NULL;
}

/* Columns are only stepped over, so their signs do not matter. */
static void read_span(Points *points)
{
    Cursor *blob = &points->blob;
    uint32_t lines = cursor_compressed(blob), columns = cursor_compressed(blob);
    points->hidden = lines == 0 && columns == 0;
    if (points->hidden)
        return;
    points->line += points->line ? (int64_t)cursor_compressed_signed(blob) : (int64_t)cursor_compressed(blob);
    cursor_compressed(blob);
    points->hidden = points->line == HIDDEN_LINE;
    if (points->line < 1 || points->line > MAX_LINE)
        cursor_fail(blob);
}

static bool next_point(Points *points)
{
    Cursor *blob = &points->blob;
    if (cursor_left(blob) == 0)
        return false;
    uint32_t step;
    while ((step = cursor_compressed(blob)) == 0 && points->started && !blob->failed)
        points->document = cursor_compressed(blob);
    points->started = true;
    points->il_offset += step;
    read_span(points);
    return !blob->failed;
}

static Points points_of(Metadata *metadata, Token entry)
{
    Points points = {.blob = metadata_blob(metadata, entry, METHOD_DEBUG_POINTS),
                     .document = metadata_number(metadata, entry, METHOD_DEBUG_DOCUMENT)};
    if (cursor_left(&points.blob) == 0)
        return points;
    cursor_compressed(&points.blob); /* the signature of its locals */
    if (!points.document)            /* it has several */
        points.document = cursor_compressed(&points.blob);
    return points;
}

/* The name is stored as a separator and a list of parts. */
static char *document_name(Metadata *metadata, uint32_t document)
{
    char text[MAX_DOCUMENT_NAME];
    Writer out = WRITER_OVER(text);
    Cursor parts =
        metadata_blob(metadata, metadata_decode(metadata, (ColumnKind)TABLE_DOCUMENT, document), DOCUMENT_NAME);
    char separator[2] = {(char)cursor_byte(&parts)};
    for (bool first = true; cursor_left(&parts) > 0 && !out.overflowed; first = false) {
        Cursor part = metadata_blob_at(metadata, cursor_compressed(&parts));
        writer_text(&out, first ? "" : separator);
        writer_bytes(&out, (const char *)part.at, cursor_left(&part));
    }
    bool damaged = metadata->failed || parts.failed || out.overflowed || strlen(text) != out.length;
    return damaged ? NULL : copy_text(text);
}

bool pdb_find_line(Pdb *pdb, Token method, uint32_t il_offset, SourceLine *found)
{
    Metadata *metadata = &pdb->metadata;
    *found = (SourceLine){0};
    if (metadata->tables[TABLE_METHOD_DEBUG].count == 0) /* allowed, where no method has lines */
        return true;
    metadata_begin(metadata);
    Points points = points_of(metadata, token_of(TABLE_METHOD_DEBUG, token_row(method))), best = {0};
    while (next_point(&points)) /* to the end, since damage may show only there */
        if (points.il_offset <= il_offset && !points.hidden)
            best = points;
    if (metadata->failed || points.blob.failed)
        return false;
    if (best.started && (found->file = document_name(metadata, best.document)))
        found->line = (unsigned)best.line;
    return !best.started || found->file;
}

char *pdb_local_name(Pdb *pdb, Token method, uint32_t il_offset, uint32_t slot)
{
    enum { SCOPE_METHOD, SCOPE_VARIABLES = 2, SCOPE_START = 4, SCOPE_LENGTH };
    enum { VARIABLE_SLOT = 1, VARIABLE_NAME };
    Metadata *metadata = &pdb->metadata;
    metadata_begin(metadata);
    const char *name = NULL;
    for (Token scope = 0; (scope = metadata_find(metadata, TABLE_LOCAL_SCOPE, SCOPE_METHOD, method, scope));) {
        if (il_offset - metadata_number(metadata, scope, SCOPE_START) >= metadata_number(metadata, scope, SCOPE_LENGTH))
            continue;
        RowList variables = metadata_list(metadata, scope, SCOPE_VARIABLES);
        for (Token variable; (variable = metadata_next(metadata, &variables));)
            if (metadata_number(metadata, variable, VARIABLE_SLOT) == slot)
                name = metadata_string(metadata, variable, VARIABLE_NAME);
    }
    return metadata->failed ? NULL : copy_text(name);
}
