#include "symbols/ecma/pe.h"

enum {
    DOS_MAGIC = 0x5a4d,
    DOS_PE_OFFSET = 0x3c,
    PE_MAGIC = 0x4550,
    PE32_MAGIC = 0x10b,
    PE32_PLUS_MAGIC = 0x20b,
    PE32_DIRECTORIES = 92, /* where their count is in the optional header */
    PE32_PLUS_DIRECTORIES = 108,
    DIRECTORY_BYTES = 8,
    DIRECTORY_DEBUG = 6,
    DIRECTORY_CLI = 14,
    CLI_METADATA = 8,
    CLI_RESOURCES = 24,
    SECTION_BYTES = 40,
    MAX_SECTIONS = 96,
    DEBUG_ENTRY_BYTES = 28,
};

typedef struct {
    uint32_t address;
    Cursor data;
} Section;

static Section next_section(const PeImage *image, Cursor *sections)
{
    Cursor header = cursor_from(cursor_take(sections, SECTION_BYTES), 12); /* after its name and size in memory */
    uint32_t address = (uint32_t)cursor_unsigned(&header, 4);
    uint64_t size = cursor_unsigned(&header, 4), offset = cursor_unsigned(&header, 4);
    return (Section){address, cursor_slice(image->file, size ? offset : 0, size)};
}

Cursor pe_at(const PeImage *image, uint32_t address)
{
    Cursor sections = image->sections;
    while (cursor_left(&sections) > 0) {
        Section section = next_section(image, &sections);
        if (address >= section.address && address - section.address < cursor_left(&section.data))
            return cursor_from(section.data, address - section.address);
    }
    cursor_fail(&sections);
    return sections;
}

static bool holds_its_sections(const PeImage *image)
{
    for (Cursor sections = image->sections; cursor_left(&sections) > 0;)
        if (next_section(image, &sections).data.failed)
            return false;
    return !image->sections.failed;
}

/* What the address and size at `offset` in `header` point to. */
static Cursor directory(const PeImage *image, Cursor header, unsigned offset)
{
    cursor_take(&header, offset);
    Cursor data = pe_at(image, (uint32_t)cursor_unsigned(&header, 4));
    return cursor_take(&data, cursor_unsigned(&header, 4));
}

static Cursor directories_in(Cursor optional_header)
{
    Cursor header = optional_header;
    uint64_t magic = cursor_unsigned(&header, 2);
    header = cursor_from(optional_header, magic == PE32_MAGIC ? PE32_DIRECTORIES : PE32_PLUS_DIRECTORIES);
    if (magic != PE32_MAGIC && magic != PE32_PLUS_MAGIC)
        cursor_fail(&header);
    uint64_t count = cursor_unsigned(&header, 4);
    return cursor_take(&header, count * DIRECTORY_BYTES);
}

Error *pe_read(Cursor file, PeImage *image)
{
    Cursor dos = file, link = cursor_from(file, DOS_PE_OFFSET);
    Cursor header = cursor_from(file, cursor_unsigned(&link, 4));
    if (cursor_unsigned(&dos, 2) != DOS_MAGIC || cursor_unsigned(&header, 4) != PE_MAGIC)
        return error_create(0, "it is not a PE file");

    cursor_take(&header, 2); /* the processor */
    uint64_t section_count = cursor_unsigned(&header, 2);
    cursor_take(&header, 12); /* a time stamp and COFF symbols */
    uint64_t optional_size = cursor_unsigned(&header, 2);
    cursor_take(&header, 2); /* flags */
    Cursor directories = directories_in(cursor_take(&header, optional_size));
    *image = (PeImage){.file = file, .sections = cursor_take(&header, section_count * SECTION_BYTES)};
    if (directories.failed || section_count > MAX_SECTIONS)
        return error_create(0, "its PE header is damaged");
    if (!holds_its_sections(image))
        return error_create(0, "it is cut short");

    image->debug_entries = directory(image, directories, DIRECTORY_DEBUG * DIRECTORY_BYTES);
    Cursor cli_header = directory(image, directories, DIRECTORY_CLI * DIRECTORY_BYTES);
    image->metadata = directory(image, cli_header, CLI_METADATA);
    image->resources = directory(image, cli_header, CLI_RESOURCES);
    return image->metadata.failed ? error_create(0, "it has no .NET metadata") : NULL;
}

bool pe_next_debug_entry(const PeImage *image, Cursor *entries, PeDebugEntry *entry)
{
    Cursor row = cursor_from(cursor_take(entries, DEBUG_ENTRY_BYTES), 4); /* after its flags */
    entry->stamp = (uint32_t)cursor_unsigned(&row, 4);
    cursor_take(&row, 2); /* the major version */
    entry->minor_version = (uint16_t)cursor_unsigned(&row, 2);
    entry->type = (uint32_t)cursor_unsigned(&row, 4);
    uint64_t size = cursor_unsigned(&row, 4);
    cursor_take(&row, 4); /* its address in memory */
    entry->data = cursor_slice(image->file, cursor_unsigned(&row, 4), size);
    return !row.failed;
}
