#include "symbols/elf/section.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"

enum { COMPRESSED_WITH_ZSTD = 2, STEP_BYTES = 32 * KIB, WORTHWHILE_PART = 4 };

typedef struct Unpacker {
    Cursor whole_input;
    Cursor input;
    uint8_t *output;
    z_stream zlib;
    ZSTD_DStream *zstd; /* NULL: zlib is used */
} Unpacker;

static void start_unpacking(Section *section, Cursor input, uint64_t method, uint64_t size)
{
    bool known = method == ELFCOMPRESS_ZLIB || method == COMPRESSED_WITH_ZSTD;
    uint8_t *output = known && !input.failed && size > 0 ? scratch_map(size) : NULL;
    if (!output)
        return;
    Unpacker *unpacker = NEW(Unpacker);
    *unpacker = (Unpacker){.whole_input = input, .input = input, .output = output};
    if (method == COMPRESSED_WITH_ZSTD ? !(unpacker->zstd = ZSTD_createDStream())
                                       : inflateInit(&unpacker->zlib) != Z_OK)
        cursor_fail(&unpacker->input);
    *section = (Section){.data = output, .size = size, .unpacker = unpacker};
}

static void init_compressed(Section *section, const ElfFile *file, Cursor bytes)
{
    unsigned word = gelf_getclass(file->elf) == ELFCLASS64 ? 8 : 4;
    uint32_t method = (uint32_t)cursor_unsigned(&bytes, word);
    uint64_t size = cursor_unsigned(&bytes, word);
    cursor_take(&bytes, word); /* the alignment */
    start_unpacking(section, bytes, method, size);
}

static void init_old_compressed(Section *section, const ElfFile *file, const char *name)
{
    AUTO_FREE char *old_name = format_text(".z%s", name + 1);
    Cursor bytes = elf_section_bytes(elf_file_section(file, old_name));
    if (cursor_left(&bytes) < 4 || memcmp(cursor_take(&bytes, 4).at, "ZLIB", 4) != 0)
        return;
    uint64_t size = __builtin_bswap64(cursor_unsigned(&bytes, 8));
    start_unpacking(section, bytes, ELFCOMPRESS_ZLIB, size);
}

void section_init(Section *section, const ElfFile *file, const char *name)
{
    *section = (Section){0};
    Elf_Scn *found = elf_file_section(file, name);
    Cursor bytes = elf_section_bytes(found);
    GElf_Shdr header;
    if (!gelf_getshdr(found, &header))
        init_old_compressed(section, file, name);
    else if (header.sh_flags & SHF_COMPRESSED)
        init_compressed(section, file, bytes);
    else
        *section = (Section){.data = bytes.at, .size = cursor_left(&bytes), .ready = cursor_left(&bytes)};
}

void section_deinit(Section *section)
{
    Unpacker *unpacker = section->unpacker;
    if (!unpacker)
        return;
    if (unpacker->zstd)
        ZSTD_freeDStream(unpacker->zstd);
    else
        inflateEnd(&unpacker->zlib);
    scratch_unmap(unpacker->output, section->size);
    free(unpacker);
}

/* Both return how many bytes they made; 0 means that there will be no more. */
static size_t unpack_zlib(Unpacker *unpacker, uint8_t *output, size_t size)
{
    z_stream *stream = &unpacker->zlib;
    stream->next_in = (Bytef *)unpacker->input.at;
    stream->avail_in = (uInt)min_u64(cursor_left(&unpacker->input), GIB);
    stream->next_out = output;
    stream->avail_out = (uInt)min_u64(size, GIB);
    int status = inflate(stream, Z_SYNC_FLUSH);
    unpacker->input.at = stream->next_in;
    return status == Z_OK || status == Z_STREAM_END ? (size_t)(stream->next_out - output) : 0;
}

static size_t unpack_zstd(Unpacker *unpacker, void *output, size_t size)
{
    ZSTD_inBuffer in = {unpacker->input.at, cursor_left(&unpacker->input), 0};
    ZSTD_outBuffer out = {output, size, 0};
    do {
        if (ZSTD_isError(ZSTD_decompressStream(unpacker->zstd, &out, &in)))
            return 0;
    } while (out.pos == 0 && in.pos < in.size); /* a section may hold several frames */
    unpacker->input.at += in.pos;
    return out.pos;
}

/* libdeflate is several times as fast as zlib, but cannot do a part. What it writes over is the same again, and of a
 * damaged section it leaves that to zlib. */
static void unpack_all_at_once(Section *section)
{
    Cursor *input = &section->unpacker->whole_input;
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (decompressor &&
        libdeflate_zlib_decompress(decompressor, input->at, cursor_left(input), section->unpacker->output,
                                   section->size, NULL) == LIBDEFLATE_SUCCESS)
        section->ready = section->size;
    libdeflate_free_decompressor(decompressor);
    cursor_fail(input);
}

static bool unpack(Section *section, size_t needed)
{
    Unpacker *unpacker = section->unpacker;
    if (!unpacker->zstd && !unpacker->whole_input.failed && needed > section->size / WORTHWHILE_PART)
        unpack_all_at_once(section);
    size_t goal = min_u64(align_up(needed, STEP_BYTES), section->size);
    while (section->ready < needed && !unpacker->input.failed) {
        uint8_t *output = unpacker->output + section->ready;
        size_t size = goal - section->ready,
               made = unpacker->zstd ? unpack_zstd(unpacker, output, size) : unpack_zlib(unpacker, output, size);
        if (made == 0)
            cursor_fail(&unpacker->input);
        section->ready += made;
    }
    return section->ready >= needed;
}

Cursor section_slice(Section *section, uint64_t offset, uint64_t size)
{
    if (offset >= section->size || size > section->size - offset ||
        (offset + size > section->ready && !unpack(section, offset + size)))
        return (Cursor){.failed = true};
    return cursor_over(section->data + offset, size);
}

Cursor section_from(Section *section, uint64_t offset)
{
    return section_slice(section, offset, section->size - offset);
}

const char *section_string(Section *section, uint64_t offset)
{
    for (uint64_t at = offset; at < section->size; at = section->ready) {
        if (section_slice(section, at, 1).failed)
            return NULL;
        if (memchr(section->data + at, '\0', section->ready - at))
            return (const char *)section->data + offset;
    }
    return NULL;
}
