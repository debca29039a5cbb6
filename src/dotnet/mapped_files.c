#include "dotnet/mapped_files.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/system.h"
#include "base/text.h"
#include "symbols/ecma/catalog.h"
#include "symbols/folders.h"

/* The headers of an assembly hold its time stamp, which is a hash of its contents. */
enum { HEADER_BYTES = 256 };

struct MappedFiles {
    Index places; /* by path */
    VECTOR(Cursor) contents;
};

struct MappedFiles *mapped_files_create(void)
{
    return NEW(struct MappedFiles);
}

void mapped_files_destroy(struct MappedFiles *files)
{
    VECTOR_EACH (bytes, &files->contents)
        unmap_file(bytes);
    free(files->contents.items);
    index_deinit(&files->places);
    free(files);
}

static bool read_header(const Runtime *runtime, const char *path, uint8_t header[HEADER_BYTES])
{
    VECTOR_EACH (mapping, runtime->mappings)
        if (mapping->offset == 0 && text_equal(mapping->path, path) &&
            target_read(runtime->target, mapping->range.start, header, HEADER_BYTES) == HEADER_BYTES)
            return true;
    return false;
}

/* `header` may be NULL. */
static void try_assembly(const char *path, const uint8_t *header, Cursor *bytes)
{
    if (bytes->at)
        return;
    error_destroy(map_file(path, bytes));
    if (cursor_left(bytes) < HEADER_BYTES ||
        memcmp(bytes->at, header ? header : (const uint8_t *)"MZ", header ? HEADER_BYTES : 2) != 0)
        unmap_file(bytes);
}

static Cursor find_assembly(Runtime *runtime, const char *path)
{
    uint8_t header[HEADER_BYTES];
    bool is_proved = read_header(runtime, path, header);
    AUTO_FREE char *plain = copy_text_prefix(path, path_unmarked_length(path, strlen(path)));
    CLEANUP(text_list_deinit) TextList given = {0};
    Cursor bytes = {0};
    folders_list_files(symbolizer_folders(runtime->symbolizer), &given);
    VECTOR_EACH (file, &given)
        if (text_equal(path_basename(*file), path_basename(plain)))
            try_assembly(*file, is_proved ? header : NULL, &bytes);
    try_assembly(plain, is_proved ? header : NULL, &bytes);
    if (!bytes.at)
        text_list_add_once(
            &runtime->notes,
            format_text("names from %s are unknown, as that very file is not here; give its folder with --symbols",
                        plain));
    else if (!is_proved)
        text_list_add_once(&runtime->notes, copy_text("the core does not show which builds of its assemblies were "
                                                      "loaded, so names from the files here are unverified"));
    return bytes;
}

size_t mapped_files_read(Runtime *runtime, Address address, void *out, size_t size)
{
    struct MappedFiles *files = runtime->files;
    const Mapping *mapping = mappings_find(runtime->mappings, address);
    int module = modules_at(runtime->modules, address);
    size = min_u64(size, PAGE_BYTES - address % PAGE_BYTES);
    if (module != NO_MODULE) {
        const RecordModule *record = &runtime->modules->records.items[module];
        return image_read_constant(symbolizer_image(runtime->symbolizer, record, 0), address - record->bias, out, size);
    }
    if (!mapping || mapping->writable || !strcasestr(mapping->path, ".dll"))
        return 0;
    size_t place = index_intern(&files->places, hash_text(0, mapping->path), files->contents.count);
    if (place == files->contents.count)
        *VECTOR_ADD(&files->contents) = find_assembly(runtime, mapping->path);
    Cursor bytes = files->contents.items[place];
    uint64_t offset = mapping->offset + (address - mapping->range.start);
    size = offset < cursor_left(&bytes) ? min_u64(size, cursor_left(&bytes) - offset) : 0;
    if (size > 0)
        memcpy(out, bytes.at + offset, size);
    return size;
}
