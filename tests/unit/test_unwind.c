#include "unit.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gnu/libc-version.h>

#include "base/memory.h"
#include "symbols/elf/file.h"
#include "unwind/rule_x86_64.h"
#include "unwind/step.h"

static ElfFile libc;
static GElf_Shdr text;
static CfiTable table;

static GElf_Shdr header_of(const char *section)
{
    GElf_Shdr header;
    assert_non_null(gelf_getshdr(elf_file_section(&libc, section), &header));
    return header;
}

/* The table is a copy of exactly the two sections, so ASan sees any read beyond them. */
static int open_libc(__attribute__((unused)) void **state)
{
    Dl_info info;
    if (!dladdr(gnu_get_libc_version(), &info) || !elf_file_open(&libc, info.dli_fname))
        return -1;
    GElf_Shdr index = header_of(".eh_frame_hdr"), frames = header_of(".eh_frame");
    text = header_of(".text");
    size_t size = frames.sh_addr + frames.sh_size - index.sh_addr;
    void *copy = memcpy(allocate(size, 1), elf_rawfile(libc.elf, NULL) + index.sh_offset, size);
    table = (CfiTable){copy, size, index.sh_addr, index.sh_addr};
    return 0;
}

static void compare_register(Dwarf_Frame *frame, const CfiRow *row, int number)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    assert_int_equal(dwarf_frame_register(frame, number, storage, &ops, &count), 0);
    bool at_offset = count > 0 && ops[0].atom == DW_OP_call_frame_cfa &&
                     (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst));
    assert_int_equal(row->registers[number].how == CFI_AT_OFFSET, at_offset);
    if (at_offset)
        assert_int_equal(row->registers[number].value, count == 2 ? (int64_t)ops[1].number : 0);
}

UNIT_TEST(rows_equal_those_of_libdw_throughout_libc)
{
    Dwarf_CFI *cfi = dwarf_getcfi_elf(libc.elf);
    size_t compared = 0;
    for (Address pc = text.sh_addr; pc < text.sh_addr + text.sh_size; pc += 13) {
        Dwarf_Frame *frame;
        CfiRow row;
        bool known = dwarf_cfi_addrframe(cfi, pc, &frame) == 0;
        assert_int_equal(cfi_find_row(&table, pc, &row), known);
        if (!known)
            continue;
        Dwarf_Op *ops;
        size_t count;
        assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
        assert_int_equal(row.cfa.how == CFI_IN_REGISTER, ops[0].atom == DW_OP_bregx);
        if (row.cfa.how == CFI_IN_REGISTER)
            assert_true(row.cfa.number == ops[0].number && row.cfa.value == (int64_t)ops[0].number2);
        compare_register(frame, &row, REGISTER_PC);
        compare_register(frame, &row, REGISTER_BP);
        free(frame);
        compared++;
    }
    dwarf_cfi_end(cfi);
    assert_true(compared > 50000);
}

/* Memory in which each word is a little more than its own address. */
static uint64_t made_up_word(Address address)
{
    return address + 0x1000;
}

static bool read_made_up(void *context, Address address, uint64_t *word)
{
    *word = made_up_word(address);
    return !context;
}

static bool step_made_up(const CfiRow *row, Registers *registers)
{
    *registers = (Registers){0};
    register_set(registers, REGISTER_SP, 0x100000);
    register_set(registers, REGISTER_BP, 0x100400);
    return step_by_row(&table, row, &(WordReader){read_made_up, NULL}, registers);
}

UNIT_TEST(a_rule_steps_as_its_row_does)
{
    size_t compared = 0;
    for (Address pc = text.sh_addr; pc < text.sh_addr + text.sh_size; pc += 13) {
        CfiRow row;
        if (!cfi_find_row(&table, pc, &row) || !rule_steps(rule_from_row(&table, &row)))
            continue;
        Registers registers;
        Address sp = 0x100000, bp = 0x100400;
        assert_true(step_made_up(&row, &registers) && rule_apply(rule_from_row(&table, &row), &sp, &bp, made_up_word));
        assert_true(registers.values[REGISTER_SP] == sp && registers.values[REGISTER_BP] == bp);
        assert_int_equal(registers.values[REGISTER_PC], made_up_word(sp - 8));
        compared++;
    }
    assert_true(compared > 50000);
}

UNIT_TEST(return_addresses_follow_calls)
{
    /* The last eight bytes of code, the last byte highest. */
    assert_true(code_ends_in_call(0x11223344e8909090));  /* call rel32 */
    assert_true(code_ends_in_call(0xd0ff909090909090));  /* call *%rax */
    assert_true(code_ends_in_call(0x1122334415ff9090));  /* call *rel32(%rip) */
    assert_true(code_ends_in_call(0x082454ff90909090));  /* call *8(%rsp) */
    assert_false(code_ends_in_call(0xe0ff909090909090)); /* jmp *%rax */
    assert_false(code_ends_in_call(0x9090d0ff90909090)); /* two bytes after a call */
}

/* Last, as it ruins the table. */
UNIT_TEST(damaged_tables_are_read_within_bounds)
{
    srandom(3);
    size_t found = 0, rounds = 200000;
    for (size_t round = 0; round < rounds; round++) {
        if (round % 4 == 0)
            ((uint8_t *)table.data)[12 + (size_t)random() % (table.size - 12)] = (uint8_t)random();
        CfiRow row;
        Registers registers;
        if (cfi_find_row(&table, text.sh_addr + (size_t)random() % text.sh_size, &row))
            found += step_made_up(&row, &registers) + rule_steps(rule_from_row(&table, &row));
    }
    assert_in_range(found, 1, rounds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_equal_those_of_libdw_throughout_libc),
        cmocka_unit_test(a_rule_steps_as_its_row_does),
        cmocka_unit_test(return_addresses_follow_calls),
        cmocka_unit_test(damaged_tables_are_read_within_bounds),
    };
    return cmocka_run_group_tests(tests, open_libc, NULL);
}
