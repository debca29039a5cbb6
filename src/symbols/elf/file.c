#include "symbols/elf/file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"

enum { MAX_EMBEDDED_BYTES = 256 * MIB };

static BuildId build_id_from(const void *bytes, size_t size)
{
    return size > 0 && size <= MAX_BUILD_ID ? (BuildId){bytes, size} : (BuildId){0};
}

/* DWARF 5's way to pair a file with the one that it shares: both hold the same checksum. */
static SharedLink read_supplement(const ElfFile *file, bool is_shared)
{
    Cursor bytes = elf_section_bytes(elf_file_section(file, ".debug_sup"));
    bool wanted = cursor_unsigned(&bytes, 2) == 5 && cursor_byte(&bytes) == is_shared;
    const char *path = cursor_string(&bytes);
    Cursor checksum = cursor_take(&bytes, cursor_uleb128(&bytes));
    return wanted && !bytes.failed ? (SharedLink){path, build_id_from(checksum.at, cursor_left(&checksum))}
                                   : (SharedLink){0};
}

static bool identify(ElfFile *file)
{
    if (elf_kind(file->elf) != ELF_K_ELF) {
        elf_file_close(file);
        return false;
    }
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    file->id = size > 0 ? build_id_from(id, (size_t)size) : read_supplement(file, true).id;
    return true;
}

bool elf_file_open(ElfFile *file, const char *path)
{
    struct stat status;
    *file = (ElfFile){0};
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    CLEANUP(system_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char magic[SELFMAG];
    if (fd < 0 || pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return false;
    elf_version(EV_CURRENT);
    *file = (ElfFile){.elf = elf_begin(fd, ELF_C_READ_MMAP, NULL),
                      .path = copy_text(path),
                      .modified = modified_nanoseconds(&status)};
    elf_cntl(file->elf, ELF_C_FDREAD); /* it is mapped, so it needs no descriptor */
    return identify(file);
}

bool elf_file_open_embedded(ElfFile *embedded, const ElfFile *file)
{
    *embedded = (ElfFile){0};
    Cursor packed = elf_section_bytes(elf_file_section(file, ".gnu_debugdata"));
    void *memory = packed.failed ? NULL : scratch_map(MAX_EMBEDDED_BYTES);
    if (!memory)
        return false;
    uint64_t limit = MAX_EMBEDDED_BYTES;
    size_t used = 0, size = 0;
    bool unpacked = lzma_stream_buffer_decode(&limit, 0, NULL, packed.at, &used, cursor_left(&packed), memory, &size,
                                              MAX_EMBEDDED_BYTES) == LZMA_OK;
    *embedded =
        (ElfFile){.elf = unpacked ? elf_memory(memory, size) : NULL, .path = copy_text(file->path), .unpacked = memory};
    return identify(embedded);
}

void elf_file_close(ElfFile *file)
{
    if (!file->path)
        return;
    elf_end(file->elf);
    scratch_unmap(file->unpacked, MAX_EMBEDDED_BYTES);
    free(file->path);
    *file = (ElfFile){0};
}

Elf_Scn *elf_file_section(const ElfFile *file, const char *name)
{
    size_t names;
    Elf_Scn *last = NULL;
    if (!file->elf || elf_getshdrstrndx(file->elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *found = gelf_getshdr(section, &header) ? elf_strptr(file->elf, names, header.sh_name) : NULL;
        if (found && strcmp(found, name) == 0 && header.sh_type != SHT_NOBITS)
            last = section;
    }
    return last;
}

Cursor elf_section_bytes(Elf_Scn *section)
{
    Elf_Data *data = elf_rawdata(section, NULL);
    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : (Cursor){.failed = true};
}

bool elf_file_has_dwarf(const ElfFile *file)
{
    return elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info");
}

bool elf_file_is_linked(const ElfFile *file)
{
    GElf_Ehdr header;
    return gelf_getehdr(file->elf, &header) && (header.e_type == ET_EXEC || header.e_type == ET_DYN);
}

bool elf_file_is_little_endian(const ElfFile *file)
{
    const char *identity = elf_getident(file->elf, NULL);
    return identity && identity[EI_DATA] == ELFDATA2LSB;
}

bool elf_file_is_debug_only(const ElfFile *file)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            return header.sh_type == SHT_NOBITS;
    return false;
}

Range elf_file_code(const ElfFile *file)
{
    Range code = {0};
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            code = range_union(code, (Range){header.sh_addr, header.sh_addr + header.sh_size});
    return code;
}

SharedLink elf_file_shared_link(const ElfFile *file)
{
    Cursor bytes = elf_section_bytes(elf_file_section(file, ".gnu_debugaltlink"));
    const char *path = cursor_string(&bytes);
    return bytes.failed ? read_supplement(file, false)
                        : (SharedLink){path, build_id_from(bytes.at, cursor_left(&bytes))};
}

RecordModule elf_file_as_module(const ElfFile *file, const char *path)
{
    RecordModule module = {
        .path = path, .build_id_size = file->id.size, .modified = file->id.size ? 0 : file->modified};
    if (file->id.size)
        memcpy(module.build_id, file->id.bytes, file->id.size);
    return module;
}

bool build_id_equal(BuildId a, BuildId b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.bytes, b.bytes, a.size) == 0);
}

BuildIdText build_id_hex(BuildId id)
{
    BuildIdText hex;
    Writer writer = WRITER_OVER(hex.text);
    writer_hex_bytes(&writer, id.bytes, id.size);
    return hex;
}

BuildIdText build_id_phrase(BuildId id)
{
    BuildIdText phrase;
    Writer writer = WRITER_OVER(phrase.text);
    writer_text(&writer, id.size ? "build ID " : "no build ID");
    writer_hex_bytes(&writer, id.bytes, id.size);
    return phrase;
}
