#include "symbols/elf/dwarf/forms.h"

#include <dwarf.h>

/* Widths other than a plain number of bytes. */
enum { AS_OFFSET = 32, AS_ADDRESS, AS_UNSIGNED_LEB, AS_SIGNED_LEB, AS_TEXT };

typedef struct {
    uint8_t kind;
    uint8_t width;
    bool is_length; /* of the bytes that follow */
} Layout;

static const Layout layouts[] = {
    [DW_FORM_addr] = {VALUE_ADDRESS, AS_ADDRESS, false},
    [DW_FORM_addrx] = {VALUE_ADDRESS_INDEX, AS_UNSIGNED_LEB, false},
    [DW_FORM_addrx1] = {VALUE_ADDRESS_INDEX, 1, false},
    [DW_FORM_addrx2] = {VALUE_ADDRESS_INDEX, 2, false},
    [DW_FORM_addrx3] = {VALUE_ADDRESS_INDEX, 3, false},
    [DW_FORM_addrx4] = {VALUE_ADDRESS_INDEX, 4, false},
    [DW_FORM_block] = {VALUE_BLOCK, AS_UNSIGNED_LEB, true},
    [DW_FORM_block1] = {VALUE_BLOCK, 1, true},
    [DW_FORM_block2] = {VALUE_BLOCK, 2, true},
    [DW_FORM_block4] = {VALUE_BLOCK, 4, true},
    [DW_FORM_data1] = {VALUE_NUMBER, 1, false},
    [DW_FORM_data2] = {VALUE_NUMBER, 2, false},
    [DW_FORM_data4] = {VALUE_NUMBER, 4, false},
    [DW_FORM_data8] = {VALUE_NUMBER, 8, false},
    [DW_FORM_data16] = {VALUE_BLOCK, 16, false},
    [DW_FORM_exprloc] = {VALUE_BLOCK, AS_UNSIGNED_LEB, true},
    [DW_FORM_flag] = {VALUE_NUMBER, 1, false},
    [DW_FORM_flag_present] = {VALUE_NUMBER, 0, false},
    [DW_FORM_implicit_const] = {VALUE_NUMBER, 0, false},
    [DW_FORM_line_strp] = {VALUE_LINE_STRING, AS_OFFSET, false},
    [DW_FORM_loclistx] = {VALUE_LIST_INDEX, AS_UNSIGNED_LEB, false},
    [DW_FORM_ref_addr] = {VALUE_FILE_REFERENCE, AS_OFFSET, false},
    [DW_FORM_ref_sig8] = {VALUE_SIGNATURE, 8, false},
    [DW_FORM_ref_sup4] = {VALUE_SHARED_REFERENCE, 4, false},
    [DW_FORM_ref_sup8] = {VALUE_SHARED_REFERENCE, 8, false},
    [DW_FORM_ref_udata] = {VALUE_UNIT_REFERENCE, AS_UNSIGNED_LEB, false},
    [DW_FORM_ref1] = {VALUE_UNIT_REFERENCE, 1, false},
    [DW_FORM_ref2] = {VALUE_UNIT_REFERENCE, 2, false},
    [DW_FORM_ref4] = {VALUE_UNIT_REFERENCE, 4, false},
    [DW_FORM_ref8] = {VALUE_UNIT_REFERENCE, 8, false},
    [DW_FORM_rnglistx] = {VALUE_LIST_INDEX, AS_UNSIGNED_LEB, false},
    [DW_FORM_sdata] = {VALUE_NUMBER, AS_SIGNED_LEB, false},
    [DW_FORM_sec_offset] = {VALUE_NUMBER, AS_OFFSET, false},
    [DW_FORM_string] = {VALUE_TEXT, AS_TEXT, false},
    [DW_FORM_strp] = {VALUE_STRING, AS_OFFSET, false},
    [DW_FORM_strp_sup] = {VALUE_SHARED_STRING, AS_OFFSET, false},
    [DW_FORM_strx] = {VALUE_STRING_INDEX, AS_UNSIGNED_LEB, false},
    [DW_FORM_strx1] = {VALUE_STRING_INDEX, 1, false},
    [DW_FORM_strx2] = {VALUE_STRING_INDEX, 2, false},
    [DW_FORM_strx3] = {VALUE_STRING_INDEX, 3, false},
    [DW_FORM_strx4] = {VALUE_STRING_INDEX, 4, false},
    [DW_FORM_udata] = {VALUE_NUMBER, AS_UNSIGNED_LEB, false},
};

static Layout layout_of_extension(uint64_t form)
{
    switch (form) {
    case DW_FORM_GNU_addr_index:
        return layouts[DW_FORM_addrx];
    case DW_FORM_GNU_str_index:
        return layouts[DW_FORM_strx];
    case DW_FORM_GNU_strp_alt:
        return layouts[DW_FORM_strp_sup];
    case DW_FORM_GNU_ref_alt:
        return (Layout){VALUE_SHARED_REFERENCE, AS_OFFSET, false};
    default:
        return (Layout){0};
    }
}

ALWAYS_INLINE Layout layout_of(uint64_t form, Encoding encoding)
{
    Layout layout = form < COUNT_OF(layouts) ? layouts[form] : layout_of_extension(form);
    if (layout.width == AS_ADDRESS || (form == DW_FORM_ref_addr && encoding.version == 2))
        layout.width = encoding.address_size;
    else if (layout.width == AS_OFFSET)
        layout.width = encoding.offset_size;
    return layout;
}

int form_size(uint64_t form, Encoding encoding)
{
    Layout layout = layout_of(form, encoding);
    return layout.kind == VALUE_ABSENT || layout.is_length || layout.width > AS_ADDRESS ? VARIABLE_SIZE : layout.width;
}

static uint64_t read_number(Cursor *cursor, unsigned width)
{
    switch (width) {
    case AS_UNSIGNED_LEB:
        return cursor_uleb128(cursor);
    case AS_SIGNED_LEB:
        return (uint64_t)cursor_sleb128(cursor);
    case AS_TEXT:
        return (uintptr_t)cursor_string(cursor);
    case 16: /* too wide for a number, so it is a block of that length */
        return width;
    default:
        return cursor_unsigned(cursor, width);
    }
}

Value form_read(Cursor *cursor, uint64_t form, Encoding encoding)
{
    if (form == DW_FORM_indirect)
        form = cursor_uleb128(cursor);
    Layout layout = layout_of(form, encoding);
    if (layout.kind == VALUE_ABSENT)
        cursor_fail(cursor);
    uint64_t number = form == DW_FORM_flag_present ? 1 : read_number(cursor, layout.width);
    if (layout.kind != VALUE_BLOCK)
        return (Value){.kind = layout.kind, .number = number};
    Cursor block = cursor_take(cursor, number);
    return (Value){VALUE_BLOCK, (uint32_t)cursor_left(&block), (uintptr_t)block.at};
}

Cursor read_contribution(Section *section, uint64_t *offset, uint8_t *offset_size)
{
    Cursor field = section_slice(section, *offset, 4);
    uint64_t length = cursor_unsigned(&field, 4), start = *offset + 4;
    *offset_size = length == UINT32_MAX ? 8 : 4;
    if (length == UINT32_MAX) {
        field = section_slice(section, start, 8);
        length = cursor_unsigned(&field, 8);
        start += 8;
    }
    Cursor contents = field.failed ? field : section_slice(section, start, length);
    *offset = contents.failed ? section->size : start + length;
    return contents;
}
