#include "dotnet/full_name.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/writer.h"
#include "dotnet/loader.h"
#include "dotnet/objects.h"
#include "symbols/ecma/members.h"

enum { MAX_DEPTH = 16, NAME_BYTES = 4 * KIB, VECTOR_BASE_SIZE = 24, BYTES_PER_RANK = 8 };

static char *name_from_dac(Runtime *runtime, const ManagedType *type)
{
    AUTO_FREE char *name = runtime_name(runtime, SOS_TYPE_NAME, type->address);
    return name && *name && !text_equal(name, "<Unloaded Type>") ? copy_text(name) : NULL;
}

static void write_escaped(Writer *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("[],*&\\", *text))
            writer_char(out, '\\');
        writer_char(out, *text);
    }
}

static bool write_definition(Writer *out, Metadata *metadata, Token type, unsigned depth)
{
    Token outer = type_outer(metadata, type);
    const char *space = metadata_string(metadata, type, TYPE_NAMESPACE);
    if (outer && (depth == MAX_DEPTH || !write_definition(out, metadata, outer, depth + 1)))
        return false;
    writer_text(out, outer ? "+" : "");
    write_escaped(out, space);
    writer_text(out, *space ? "." : "");
    write_escaped(out, metadata_string(metadata, type, TYPE_NAME));
    return !metadata->failed;
}

static bool compose(Writer *out, Runtime *runtime, const ManagedType *type, unsigned depth);

static bool write_part(Writer *out, Runtime *runtime, const ManagedType *type, unsigned depth)
{
    if (!type || depth == MAX_DEPTH)
        return false;
    AUTO_FREE char *name = name_from_dac(runtime, type);
    if (name)
        writer_text(out, name);
    return (name || compose(out, runtime, type, depth + 1)) && !out->overflowed;
}

static bool write_arguments(Writer *out, Runtime *runtime, const ManagedType *type, uint32_t count, unsigned depth)
{
    for (uint32_t i = 0; i < count; i++) {
        writer_text(out, i ? "],[" : "[[");
        if (!write_part(out, runtime, type_argument(runtime, type, i), depth))
            return false;
    }
    writer_text(out, "]]");
    return true;
}

static bool write_array(Writer *out, Runtime *runtime, const ManagedType *type, unsigned depth)
{
    uint32_t rank = (type->data.base_size - VECTOR_BASE_SIZE) / BYTES_PER_RANK;
    if (rank > MAX_RANK || !write_part(out, runtime, type_of_items(runtime, type), depth))
        return false;
    writer_text(out, rank == 1 ? "[*" : "[");
    for (uint32_t i = 1; i < rank; i++)
        writer_char(out, ',');
    writer_char(out, ']');
    return true;
}

static bool compose(Writer *out, Runtime *runtime, const ManagedType *type, unsigned depth)
{
    if (type->data.component_size && type->address != runtime->globals.string)
        return write_array(out, runtime, type, depth);
    Metadata *metadata = loader_metadata(runtime, loader_module(runtime, type->data.module));
    if (!metadata || token_table(type->data.token) != TABLE_TYPE_DEF)
        return false;
    uint32_t count = generic_parameter_count(metadata, type->data.token);
    return write_definition(out, metadata, type->data.token, 0) &&
           (count == 0 || write_arguments(out, runtime, type, count, depth));
}

char *type_full_name(Runtime *runtime, const ManagedType *type)
{
    char *name = name_from_dac(runtime, type), text[NAME_BYTES];
    Writer writer = WRITER_OVER(text);
    return name ? name : compose(&writer, runtime, type, 0) && *text && !writer.overflowed ? copy_text(text) : NULL;
}
