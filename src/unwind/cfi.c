#include "unwind/cfi.h"

#include "base/cursor.h"

/* Pointer encodings: a format in the low four bits, and what it is relative to above them. */
enum {
    POINTER_NATIVE = 0x00,
    POINTER_ULEB128 = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SLEB128 = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_FORMAT_MASK = 0x0f,
    POINTER_FROM_HERE = 0x10,
    POINTER_FROM_HEADER = 0x30,
    POINTER_BASE_MASK = 0x70,
    POINTER_OMITTED = 0xff,
};

/* The DW_CFA_ instructions. The last three keep an operand in their low six bits. */
enum {
    OP_NOP,
    OP_SET_LOC,
    OP_ADVANCE_LOC1,
    OP_ADVANCE_LOC2,
    OP_ADVANCE_LOC4,
    OP_OFFSET_EXTENDED,
    OP_RESTORE_EXTENDED,
    OP_UNDEFINED,
    OP_SAME_VALUE,
    OP_REGISTER,
    OP_REMEMBER_STATE,
    OP_RESTORE_STATE,
    OP_DEF_CFA,
    OP_DEF_CFA_REGISTER,
    OP_DEF_CFA_OFFSET,
    OP_DEF_CFA_EXPRESSION,
    OP_EXPRESSION,
    OP_OFFSET_EXTENDED_SF,
    OP_DEF_CFA_SF,
    OP_DEF_CFA_OFFSET_SF,
    OP_VAL_OFFSET,
    OP_VAL_OFFSET_SF,
    OP_VAL_EXPRESSION,
    OP_GNU_ARGS_SIZE = 0x2e,
    OP_ADVANCE_LOC = 0x40,
    OP_OFFSET = 0x80,
    OP_RESTORE = 0xc0,
};

enum { MAX_REMEMBERED_ROWS = 4 };

/* What a common information entry says about the functions that share it. */
typedef struct {
    uint64_t code_factor;
    uint64_t data_factor; /* signed, but kept unsigned so that products of damaged input wrap */
    uint8_t pointer_encoding;
    uint8_t landing_encoding;
    bool has_augmentation_data;
    bool signal_frame;
    Cursor instructions;
} Common;

typedef struct {
    const CfiTable *table;
    Common common;
    Address location;
    CfiRow *row;
    CfiRow initial;
    CfiRow remembered[MAX_REMEMBERED_ROWS];
    unsigned remembered_count;
} Machine;

static Cursor cursor_at(const CfiTable *table, Address address)
{
    return cursor_from(cursor_over(table->data, table->size), address - table->address);
}

static Address address_of(const CfiTable *table, const Cursor *cursor)
{
    return table->address + (Address)(cursor->at - table->data);
}

static uint64_t read_encoded(Cursor *cursor, uint8_t encoding)
{
    switch (encoding & POINTER_FORMAT_MASK) {
    case POINTER_NATIVE:
    case POINTER_U64:
    case POINTER_S64:
        return cursor_unsigned(cursor, 8);
    case POINTER_ULEB128:
        return cursor_uleb128(cursor);
    case POINTER_SLEB128:
        return (uint64_t)cursor_sleb128(cursor);
    case POINTER_U16:
        return cursor_unsigned(cursor, 2);
    case POINTER_U32:
        return cursor_unsigned(cursor, 4);
    case POINTER_S16:
        return (uint64_t)cursor_signed(cursor, 2);
    case POINTER_S32:
        return (uint64_t)cursor_signed(cursor, 4);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

static Address read_pointer(const CfiTable *table, Cursor *cursor, uint8_t encoding)
{
    Address here = address_of(table, cursor);
    uint64_t value = read_encoded(cursor, encoding);
    if ((encoding & POINTER_BASE_MASK) == POINTER_FROM_HERE)
        return here + value;
    if (encoding & POINTER_BASE_MASK)
        cursor_fail(cursor);
    return value;
}

static Address index_field(const CfiTable *table, const Cursor *index, size_t entry, size_t field)
{
    int32_t offset;
    __builtin_memcpy(&offset, index->at + 8 * entry + 4 * field, sizeof offset);
    return table->header + (Address)(int64_t)offset;
}

/* The address of the last frame description entry that starts at or before `pc`, or 0. */
static Address search_index(const CfiTable *table, Address pc)
{
    Cursor header = cursor_at(table, table->header);
    uint8_t version = cursor_byte(&header);
    uint8_t section_encoding = cursor_byte(&header);
    uint8_t count_encoding = cursor_byte(&header);
    uint8_t index_encoding = cursor_byte(&header);
    read_encoded(&header, section_encoding);
    uint64_t count = read_encoded(&header, count_encoding);
    Cursor index = cursor_take(&header, saturating_product(count, 8));
    if (index.failed || version != 1 || index_encoding != (POINTER_FROM_HEADER | POINTER_S32))
        return 0;

    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index_field(table, &index, middle, 0) <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    return low == 0 ? 0 : index_field(table, &index, low - 1, 1);
}

static Cursor entry_at(const CfiTable *table, Address address)
{
    Cursor cursor = cursor_at(table, address);
    uint64_t length = cursor_unsigned(&cursor, 4);
    if (length == UINT32_MAX)
        length = cursor_unsigned(&cursor, 8);
    return cursor_take(&cursor, length);
}

static bool read_augmentation(Cursor data, const char *letters, Common *common)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            common->pointer_encoding = cursor_byte(&data);
        else if (*letters == 'P')
            read_encoded(&data, cursor_byte(&data));
        else if (*letters == 'L')
            common->landing_encoding = cursor_byte(&data);
        else if (*letters == 'S')
            common->signal_frame = true;
        else
            return false;
    }
    return !data.failed;
}

static bool read_common(const CfiTable *table, Address address, Common *common)
{
    Cursor entry = entry_at(table, address);
    uint64_t id = cursor_unsigned(&entry, 4);
    uint8_t version = cursor_byte(&entry);
    const char *augmentation = cursor_string(&entry);
    *common = (Common){.landing_encoding = POINTER_OMITTED, .has_augmentation_data = augmentation[0] == 'z'};
    common->code_factor = cursor_uleb128(&entry);
    common->data_factor = (uint64_t)cursor_sleb128(&entry);
    uint64_t return_register = version == 1 ? cursor_byte(&entry) : cursor_uleb128(&entry);
    if (id != 0 || (version != 1 && version != 3) || return_register != REGISTER_PC)
        return false;
    if (common->has_augmentation_data) {
        if (!read_augmentation(cursor_take(&entry, cursor_uleb128(&entry)), augmentation + 1, common))
            return false;
    } else if (augmentation[0]) {
        return false;
    }
    common->instructions = entry;
    return !entry.failed;
}

static CfiLocation location(CfiHow how, uint64_t number, uint64_t value)
{
    return (CfiLocation){.how = how, .number = (uint8_t)min_u64(number, REGISTER_COUNT), .value = (int64_t)value};
}

/* Registers that unwinding never needs, such as vector registers, are ignored. */
static void set_register(Machine *machine, uint64_t number, CfiLocation where)
{
    if (number < REGISTER_COUNT)
        machine->row->registers[number] = where;
}

static void restore_register(Machine *machine, uint64_t number)
{
    if (number < REGISTER_COUNT)
        machine->row->registers[number] = machine->initial.registers[number];
}

static uint64_t read_factored(const Machine *machine, Cursor *code, bool is_signed)
{
    return (is_signed ? (uint64_t)cursor_sleb128(code) : cursor_uleb128(code)) * machine->common.data_factor;
}

/* Steps over an expression and returns its place in the table. */
static uint64_t read_expression(const Machine *machine, Cursor *code)
{
    uint64_t offset = (uint64_t)(code->at - machine->table->data);
    cursor_take(code, cursor_uleb128(code));
    return offset;
}

static CfiLocation read_register_location(const Machine *machine, Cursor *code, uint8_t op)
{
    switch (op) {
    case OP_OFFSET_EXTENDED:
    case OP_OFFSET_EXTENDED_SF:
        return location(CFI_AT_OFFSET, 0, read_factored(machine, code, op == OP_OFFSET_EXTENDED_SF));
    case OP_VAL_OFFSET:
    case OP_VAL_OFFSET_SF:
        return location(CFI_IS_OFFSET, 0, read_factored(machine, code, op == OP_VAL_OFFSET_SF));
    case OP_UNDEFINED:
        return location(CFI_UNDEFINED, 0, 0);
    case OP_SAME_VALUE:
        return location(CFI_UNCHANGED, 0, 0);
    case OP_REGISTER:
        return location(CFI_IN_REGISTER, cursor_uleb128(code), 0);
    case OP_EXPRESSION:
        return location(CFI_AT_EXPRESSION, 0, read_expression(machine, code));
    case OP_VAL_EXPRESSION:
        return location(CFI_IS_EXPRESSION, 0, read_expression(machine, code));
    default:
        cursor_fail(code);
        return location(CFI_UNDEFINED, 0, 0);
    }
}

static void define_cfa(Machine *machine, Cursor *code, uint8_t op)
{
    CfiLocation *cfa = &machine->row->cfa;
    if (op == OP_DEF_CFA_EXPRESSION) {
        *cfa = location(CFI_IS_EXPRESSION, 0, read_expression(machine, code));
        return;
    }
    bool names_register = op == OP_DEF_CFA || op == OP_DEF_CFA_SF || op == OP_DEF_CFA_REGISTER;
    if (op != OP_DEF_CFA && op != OP_DEF_CFA_SF && cfa->how != CFI_IN_REGISTER)
        cursor_fail(code);
    uint64_t number = names_register ? cursor_uleb128(code) : cfa->number;
    uint64_t offset = (uint64_t)cfa->value;
    if (op == OP_DEF_CFA || op == OP_DEF_CFA_OFFSET)
        offset = cursor_uleb128(code);
    else if (op != OP_DEF_CFA_REGISTER)
        offset = read_factored(machine, code, true);
    *cfa = location(CFI_IN_REGISTER, number, offset);
}

static void execute_extended(Machine *machine, Cursor *code, uint8_t op)
{
    switch (op) {
    case OP_NOP:
        break;
    case OP_SET_LOC:
        machine->location = read_pointer(machine->table, code, machine->common.pointer_encoding);
        break;
    case OP_ADVANCE_LOC1:
    case OP_ADVANCE_LOC2:
    case OP_ADVANCE_LOC4:
        machine->location += cursor_unsigned(code, 1U << (op - OP_ADVANCE_LOC1)) * machine->common.code_factor;
        break;
    case OP_RESTORE_EXTENDED:
        restore_register(machine, cursor_uleb128(code));
        break;
    case OP_REMEMBER_STATE:
        if (machine->remembered_count == MAX_REMEMBERED_ROWS)
            cursor_fail(code);
        else
            machine->remembered[machine->remembered_count++] = *machine->row;
        break;
    case OP_RESTORE_STATE:
        if (machine->remembered_count == 0)
            cursor_fail(code);
        else
            *machine->row = machine->remembered[--machine->remembered_count];
        break;
    case OP_DEF_CFA:
    case OP_DEF_CFA_SF:
    case OP_DEF_CFA_REGISTER:
    case OP_DEF_CFA_OFFSET:
    case OP_DEF_CFA_OFFSET_SF:
    case OP_DEF_CFA_EXPRESSION:
        define_cfa(machine, code, op);
        break;
    case OP_GNU_ARGS_SIZE:
        cursor_uleb128(code);
        break;
    default: {
        uint64_t number = cursor_uleb128(code);
        set_register(machine, number, read_register_location(machine, code, op));
    }
    }
}

static bool execute(Machine *machine, Cursor code, Address pc)
{
    while (cursor_left(&code) > 0 && machine->location <= pc) {
        uint8_t op = cursor_byte(&code), operand = op & 0x3f;
        if (op >= OP_RESTORE)
            restore_register(machine, operand);
        else if (op >= OP_OFFSET)
            set_register(machine, operand, location(CFI_AT_OFFSET, 0, read_factored(machine, &code, false)));
        else if (op >= OP_ADVANCE_LOC)
            machine->location += operand * machine->common.code_factor;
        else
            execute_extended(machine, &code, op);
    }
    return !code.failed;
}

/* Leaves `entry` at the function's instructions, and `data` at its augmentation data, if it has any. */
ALWAYS_INLINE Range read_entry(const CfiTable *table, Machine *machine, Cursor *entry, Cursor *data)
{
    Address link = address_of(table, entry), common = link - cursor_unsigned(entry, 4);
    if (common == link || !read_common(table, common, &machine->common))
        return (Range){0};
    Address start = machine->location = read_pointer(table, entry, machine->common.pointer_encoding);
    uint64_t length = read_encoded(entry, machine->common.pointer_encoding);
    if (machine->common.has_augmentation_data)
        *data = cursor_take(entry, cursor_uleb128(entry));
    return entry->failed ? (Range){0} : (Range){start, start + length};
}

ALWAYS_INLINE Range open_entry(const CfiTable *table, Address pc, Machine *machine, Cursor *entry, Cursor *data)
{
    Address address = search_index(table, pc);
    if (!address)
        return (Range){0};
    *entry = entry_at(table, address);
    Range code = read_entry(table, machine, entry, data);
    return range_holds(code, pc) ? code : (Range){0};
}

Range cfi_next_entry(const CfiTable *table, Address *address)
{
    Machine machine;
    Cursor entry = entry_at(table, *address), data;
    *address = cursor_left(&entry) > 0 ? address_of(table, &entry) + cursor_left(&entry) : 0;
    return *address ? read_entry(table, &machine, &entry, &data) : (Range){0};
}

Range cfi_find_function(const CfiTable *table, Address pc)
{
    Machine machine;
    Cursor entry;
    return open_entry(table, pc, &machine, &entry, &(Cursor){0});
}

void cfi_each_landing(const CfiTable *table, Address pc, LandingVisitor *visit, void *context)
{
    Machine machine;
    Cursor entry, data = {0};
    Range code = open_entry(table, pc, &machine, &entry, &data);
    if (!range_holds(code, pc) || !data.at || machine.common.landing_encoding == POINTER_OMITTED)
        return;
    Cursor zero = data, header = cursor_at(table, read_pointer(table, &data, machine.common.landing_encoding));
    if (!read_encoded(&zero, machine.common.landing_encoding))
        return;
    uint8_t encoding = cursor_byte(&header);
    Address base = encoding == POINTER_OMITTED ? code.start : read_pointer(table, &header, encoding);
    if (cursor_byte(&header) != POINTER_OMITTED)
        cursor_uleb128(&header); /* where the types are */
    encoding = cursor_byte(&header);
    for (Cursor sites = cursor_take(&header, cursor_uleb128(&header)); cursor_left(&sites) > 0;) {
        Address start = code.start + read_encoded(&sites, encoding);
        uint64_t length = read_encoded(&sites, encoding), landing = read_encoded(&sites, encoding);
        cursor_uleb128(&sites); /* what is done there */
        if (landing && !sites.failed)
            visit(context, (Range){start, start + length}, base + landing);
    }
}

bool cfi_find_row(const CfiTable *table, Address pc, CfiRow *row)
{
    Machine machine;
    Cursor entry;
    if (!range_holds(open_entry(table, pc, &machine, &entry, &(Cursor){0}), pc))
        return false;
    *row = (CfiRow){.cfa.how = CFI_UNDEFINED, .signal_frame = machine.common.signal_frame};
    machine.table = table;
    machine.row = row;
    machine.initial = *row;
    machine.remembered_count = 0;
    if (!execute(&machine, machine.common.instructions, pc))
        return false;
    machine.initial = *row;
    return execute(&machine, entry, pc) && row->cfa.how != CFI_UNDEFINED;
}
