#include "symbols/elf/load_address.h"

#include <stdlib.h>
#include <string.h>

#include "base/syscall_x86_64.h"
#include "symbols/elf/file.h"
#include "unwind/registers_x86_64.h"

/* Where the kernel puts position-independent programs, and no libraries. */
#define PROGRAMS_START ((Address)0x5500 << 32)
#define PROGRAMS_END ((Address)0x6600 << 32)

/* About one byte of code in twenty ends a call. */
enum { CHANCE = 20, REQUIRED_ODDS = 50, MAX_SEGMENTS = 32 };

typedef struct {
    const uint8_t *bytes;
    GElf_Phdr code[MAX_SEGMENTS];
    size_t code_count;
    Range extent;
} Program;

static Program program_of(const ElfFile *file)
{
    size_t size = 0;
    Program program = {.bytes = (const uint8_t *)elf_rawfile(file->elf, &size)};
    GElf_Phdr segment;
    for (int i = 0; program.bytes && program.code_count < MAX_SEGMENTS && gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || segment.p_memsz > 4UL * GIB)
            continue;
        program.extent = range_union(program.extent, (Range){segment.p_vaddr, segment.p_vaddr + segment.p_memsz});
        if ((segment.p_flags & PF_X) && segment.p_offset <= size && segment.p_filesz <= size - segment.p_offset)
            program.code[program.code_count++] = segment;
    }
    return program;
}

static bool follows_call(const Program *program, Address address)
{
    uint64_t code;
    for (const GElf_Phdr *segment = program->code; segment < program->code + program->code_count; segment++) {
        uint64_t offset = address - segment->p_vaddr;
        if (offset >= sizeof code && offset <= segment->p_filesz) {
            memcpy(&code, program->bytes + segment->p_offset + offset - sizeof code, sizeof code);
            return code_ends_in_call(code);
        }
    }
    return false;
}

static bool fits(const Program *program, const Address *addresses, size_t count, Address bias)
{
    for (size_t i = 0; i < count; i++)
        if (!follows_call(program, addresses[i] - bias))
            return false;
    return count > 0;
}

static int compare_addresses(const void *a, const void *b)
{
    return (*(const Address *)a > *(const Address *)b) - (*(const Address *)a < *(const Address *)b);
}

/* Leaves the distinct addresses in the range at the start. Returns how many. */
static size_t keep_within(Address *addresses, size_t count, Range range)
{
    qsort(addresses, count, sizeof *addresses, compare_addresses);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (range_holds(range, addresses[i]) && (kept == 0 || addresses[kept - 1] != addresses[i]))
            addresses[kept++] = addresses[i];
    return kept;
}

static bool find_bias(const Program *program, Address *addresses, size_t count, Address *bias)
{
    count = keep_within(addresses, count, (Range){PROGRAMS_START, PROGRAMS_END});
    size_t pages = min_u64(program->extent.end, 4UL * GIB) / PAGE_BYTES + 1, matches = 0;
    for (size_t page = 0; count > 0 && page < pages; page++) {
        Address candidate = align_down(addresses[0], PAGE_BYTES) - page * PAGE_BYTES;
        if (fits(program, addresses, count, candidate)) {
            *bias = candidate;
            matches++;
        }
    }
    size_t odds = 1;
    for (size_t i = 0; i < count; i++)
        odds = saturating_product(odds, CHANCE);
    return matches == 1 && odds / pages >= REQUIRED_ODDS;
}

Error *elf_place_program(const char *path, Address *addresses, size_t count, RecordModule *module)
{
    CLEANUP(elf_file_close) ElfFile file;
    GElf_Ehdr header;
    if (!elf_file_open(&file, path) || !gelf_getehdr(file.elf, &header))
        return error_create(0, "cannot read %s as an ELF file", path);
    *module = elf_file_as_module(&file, path);
    Program program = program_of(&file);
    bool placed = header.e_type == ET_EXEC ? fits(&program, addresses, keep_within(addresses, count, program.extent), 0)
                                           : find_bias(&program, addresses, count, &module->bias);
    if (placed)
        module->range = (Range){module->bias + program.extent.start, module->bias + program.extent.end};
    return NULL;
}
