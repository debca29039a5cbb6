#include "symbols/ecma/manifest.h"

#include "base/memory.h"
#include "base/sha1.h"
#include "base/writer.h"
#include "symbols/ecma/members.h"
#include "symbols/ecma/pe.h"

/* The columns of a reference. An assembly's own row has one more before them. */
enum { VERSION_PARTS = 4, IDENTITY_FLAGS = VERSION_PARTS, IDENTITY_KEY, IDENTITY_NAME, IDENTITY_CULTURE };
enum { RESOURCE_OFFSET, RESOURCE_FLAGS, RESOURCE_NAME, RESOURCE_HOLDER };
enum { FILE_NAME = 1 };
enum { HAS_WHOLE_KEY = 1, RESOURCE_IS_PUBLIC = 1, ATTRIBUTE_PROLOG = 1, MAX_KEY_BYTES = 16 * KIB };

/* A token is the end of the key's hash, backwards. */
static void write_key_token(Writer *out, Cursor key)
{
    uint8_t digest[SHA1_BYTES];
    sha1(key.at, cursor_left(&key), digest);
    for (size_t i = 1; i <= KEY_TOKEN_BYTES; i++)
        writer_hex_bytes(out, &digest[SHA1_BYTES - i], 1);
}

AssemblyIdentity manifest_identity(Metadata *metadata, Token row)
{
    unsigned first = token_table(row) == TABLE_ASSEMBLY;
    const char *culture = metadata_string(metadata, row, first + IDENTITY_CULTURE);
    AssemblyIdentity identity = {metadata_string(metadata, row, first + IDENTITY_NAME),
                                 .culture = *culture ? culture : "neutral"};
    Writer version = WRITER_OVER(identity.version), token = WRITER_OVER(identity.key_token);
    for (unsigned i = 0; i < VERSION_PARTS; i++)
        writer_format(&version, "%s%u", i ? "." : "", metadata_number(metadata, row, first + i));
    Cursor key = metadata_blob(metadata, row, first + IDENTITY_KEY);
    metadata->failed |= cursor_left(&key) > MAX_KEY_BYTES;
    if (cursor_left(&key) == 0 || metadata->failed)
        writer_text(&token, "null");
    else if (first || metadata_number(metadata, row, IDENTITY_FLAGS) & HAS_WHOLE_KEY)
        write_key_token(&token, identity.public_key = key);
    else
        writer_hex_bytes(&token, key.at, cursor_left(&key));
    return identity;
}

char *manifest_attribute(Metadata *metadata, const char *namespace, const char *name)
{
    Token attribute = find_attribute(metadata, token_of(TABLE_ASSEMBLY, 1), namespace, name);
    if (!attribute)
        return NULL;
    Cursor value = metadata_blob(metadata, attribute, ATTRIBUTE_VALUE);
    bool has_prolog = cursor_unsigned(&value, 2) == ATTRIBUTE_PROLOG;
    Cursor text = cursor_take(&value, cursor_compressed(&value));
    return has_prolog && !value.failed ? copy_text_prefix((const char *)text.at, cursor_left(&text)) : NULL;
}

ManifestResource manifest_resource(Metadata *metadata, Token row, Cursor resources)
{
    Token holder = metadata_token(metadata, row, RESOURCE_HOLDER);
    unsigned holder_name = token_table(holder) == TABLE_FILE ? FILE_NAME : IDENTITY_NAME;
    Cursor data = cursor_from(resources, metadata_number(metadata, row, RESOURCE_OFFSET));
    uint32_t size = (uint32_t)cursor_unsigned(&data, 4);
    return (ManifestResource){metadata_string(metadata, row, RESOURCE_NAME),
                              metadata_number(metadata, row, RESOURCE_FLAGS) & RESOURCE_IS_PUBLIC,
                              holder ? metadata_string(metadata, holder, holder_name) : NULL,
                              !holder && !cursor_take(&data, size).failed, size};
}
