#include "symbols/elf/dwarf/locations.h"

#include <string.h>

#include "symbols/elf/dwarf/call_sites.h"
#include "symbols/elf/dwarf/location_lists.h"
#include "unwind/expression.h"

enum { MAX_STEPS = 10000, MAX_NESTING = 8 };

typedef struct {
    const Activation *activation;
    Unit *unit;
    Cursor whole;
    Evaluation evaluation;
    Piece piece; /* the one that is being worked out */
    bool is_placed;
    unsigned nesting;
    unsigned *steps;
} Run;

const char *lack_text(Lack lack)
{
    static const char *const texts[] = {
        [LACK_OPTIMIZED_OUT] = "optimized out",
        [LACK_REGISTER] = "in a register that is not saved for this frame",
        [LACK_VECTOR_REGISTER] = "in a floating-point register, and those are not read",
        [LACK_MEMORY] = "in memory that cannot be read",
        [LACK_THREAD_STORAGE] = "thread-local, and the storage of this thread cannot be found",
        [LACK_THREAD_STORAGE_UNUSED] = "thread-local, and this thread has no copy yet",
        [LACK_METHOD] = "described in a way that is damaged or not supported",
    };
    return texts[lack];
}

/* The rest of the piece is still read, to find its end; the first reason stands. Returns a stand-in. */
static uint64_t lacking(Run *run, Lack lack)
{
    if (!run->piece.lack)
        run->piece.lack = lack;
    return 0;
}

static uint64_t read_register(Run *run, uint64_t number)
{
    const Registers *registers = &run->activation->registers;
    return register_known(registers, number)
               ? registers->values[number]
               : lacking(run, number < REGISTER_COUNT ? LACK_REGISTER : LACK_VECTOR_REGISTER);
}

static uint64_t read_memory(Run *run, Address address, size_t size)
{
    const Machine *machine = run->activation->machine;
    uint64_t value = 0;
    if (size > sizeof value)
        return lacking(run, LACK_METHOD);
    return !run->piece.lack && machine->read(machine->context, address, &value, size) ? value
                                                                                      : lacking(run, LACK_MEMORY);
}

static void run_piece(Run *run);

static Run run_of(const Activation *activation, Unit *unit, Cursor code, unsigned *steps)
{
    return (Run){.activation = activation, .unit = unit, .whole = code, .evaluation.code = code, .steps = steps};
}

static uint64_t run_nested(Run *run, const Activation *activation, Cursor code)
{
    if (run->nesting == MAX_NESTING)
        return lacking(run, LACK_METHOD);
    Run inner = run_of(activation, activation->function.unit, code, run->steps);
    inner.nesting = run->nesting + 1;
    run_piece(&inner);
    return inner.piece.lack ? lacking(run, inner.piece.lack) : inner.piece.number;
}

static uint64_t frame_base(Run *run)
{
    const Activation *activation = run->activation;
    EntryRef function = activation->function;
    if (!function.unit)
        return lacking(run, LACK_METHOD);
    return run_nested(
        run, activation,
        location_code_at(function.unit, entry_value(function, DW_AT_frame_base), activation->instruction));
}

static uint64_t entry_register(Run *run, Cursor place)
{
    const Activation *caller = run->activation->caller;
    uint64_t number = (uint64_t)cursor_byte(&place) - DW_OP_reg0;
    if (!caller || cursor_left(&place) > 0 || number >= REGISTER_COUNT)
        return lacking(run, LACK_OPTIMIZED_OUT);
    Cursor code = call_site_argument(caller->function, caller->instruction + 1, run->activation->function, number);
    return code.failed ? lacking(run, LACK_OPTIMIZED_OUT) : run_nested(run, caller, code);
}

static uint8_t next_op(const Run *run)
{
    Cursor code = run->evaluation.code;
    return cursor_byte(&code);
}

/* Linkers give what they discard the address 0, -1 or -2. */
static uint64_t relocate(Run *run, Address address)
{
    if (next_op(run) == DW_OP_form_tls_address || next_op(run) == DW_OP_GNU_push_tls_address)
        return address;
    return address + 2 <= 2 ? lacking(run, LACK_OPTIMIZED_OUT) : address + run->activation->bias;
}

static uint64_t thread_address(Run *run, uint64_t offset)
{
    const Machine *machine = run->activation->machine;
    Address address;
    ThreadOffset place = {offset, run->unit->skeleton != run->unit};
    Lack lack = machine->find_thread_local(machine->context, run->activation->module, place, &address);
    return lack ? lacking(run, lack) : address;
}

/* The stack has no types, so a conversion is exact only between integers, and if no arithmetic follows. */
static uint64_t convert(Run *run, uint64_t value, uint64_t type_offset)
{
    EntryRef type = {run->unit, type_offset};
    uint64_t size = type_offset ? entry_number(type, DW_AT_byte_size) : sizeof value;
    uint64_t encoding = type_offset ? entry_number(type, DW_AT_encoding) : DW_ATE_unsigned;
    uint8_t next = next_op(run);
    if (size - 1 >= sizeof value || encoding < DW_ATE_signed || encoding > DW_ATE_unsigned_char ||
        (type_offset && next != DW_OP_convert && next != DW_OP_GNU_convert && next != DW_OP_stack_value))
        return lacking(run, LACK_METHOD);
    bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    return is_signed ? (uint64_t)sign_extend(value, 8 * (unsigned)size) : value & UINT64_MAX >> (64 - 8 * size);
}

static uint64_t give_up(Run *run, Lack lack)
{
    cursor_fail(&run->evaluation.code);
    return lacking(run, lack);
}

/* The operations that push one value, and need more than the stack. Returns false for any other. */
static bool compute(Run *run, uint8_t op, uint64_t *value)
{
    Evaluation *stack = &run->evaluation;
    Cursor *code = &stack->code;
    switch (op) {
    case DW_OP_addr:
        *value = relocate(run, cursor_unsigned(code, run->unit->entries.encoding.address_size));
        return true;
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
        *value = relocate(run, unit_read_indexed_address(run->unit, code));
        return true;
    case DW_OP_constx:
    case DW_OP_GNU_const_index:
        *value = unit_read_indexed_address(run->unit, code);
        return true;
    case DW_OP_breg0 ... DW_OP_breg31:
    case DW_OP_bregx:
        *value = read_register(run, op == DW_OP_bregx ? cursor_uleb128(code) : (uint64_t)op - DW_OP_breg0);
        *value += (uint64_t)cursor_sleb128(code);
        return true;
    case DW_OP_fbreg:
        *value = frame_base(run) + (uint64_t)cursor_sleb128(code);
        return true;
    case DW_OP_call_frame_cfa:
        *value = run->activation->top ? run->activation->top : lacking(run, LACK_REGISTER);
        return true;
    case DW_OP_deref:
    case DW_OP_deref_size:
        *value = evaluation_pop(stack);
        *value = read_memory(run, *value, op == DW_OP_deref ? sizeof(Address) : cursor_byte(code));
        return true;
    case DW_OP_form_tls_address:
    case DW_OP_GNU_push_tls_address:
        *value = thread_address(run, evaluation_pop(stack));
        return true;
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        *value = entry_register(run, cursor_take(code, cursor_uleb128(code)));
        return true;
    case DW_OP_convert:
    case DW_OP_GNU_convert:
        *value = evaluation_pop(stack);
        *value = convert(run, *value, cursor_uleb128(code));
        return true;
    case DW_OP_regval_type:
    case DW_OP_GNU_regval_type:
        *value = give_up(run, cursor_uleb128(code) < REGISTER_COUNT ? LACK_METHOD : LACK_VECTOR_REGISTER);
        return true;
    case DW_OP_GNU_parameter_ref:
    case DW_OP_GNU_uninit:
        *value = give_up(run, LACK_OPTIMIZED_OUT);
        return true;
    default:
        return false;
    }
}

/* The operations that say that a piece is not in memory. Returns false for any other. */
static bool place(Run *run, uint8_t op)
{
    Cursor *code = &run->evaluation.code;
    Piece *piece = &run->piece;
    if ((op >= DW_OP_reg0 && op <= DW_OP_reg31) || op == DW_OP_regx) {
        uint64_t number = op == DW_OP_regx ? cursor_uleb128(code) : (uint64_t)op - DW_OP_reg0;
        piece->kind = PIECE_REGISTER;
        piece->register_number = (unsigned)number;
        piece->number = read_register(run, number);
    } else if (op == DW_OP_stack_value) {
        piece->kind = PIECE_NUMBER;
        piece->number = evaluation_pop(&run->evaluation);
    } else if (op == DW_OP_implicit_value) {
        piece->kind = PIECE_BYTES;
        piece->bytes = cursor_take(code, cursor_uleb128(code));
    } else if (op == DW_OP_implicit_pointer || op == DW_OP_GNU_implicit_pointer) {
        cursor_take(code, run->unit->entries.encoding.offset_size);
        cursor_sleb128(code);
        lacking(run, LACK_OPTIMIZED_OUT);
    } else {
        return false;
    }
    return run->is_placed = true;
}

static void branch(Run *run, uint8_t op)
{
    Cursor *code = &run->evaluation.code;
    int64_t distance = cursor_signed(code, 2);
    if ((op == DW_OP_bra && evaluation_pop(&run->evaluation) == 0) || code->failed)
        return;
    uint64_t offset = (uint64_t)(code->at - run->whole.at + distance);
    *code = run->whole;
    cursor_take(code, offset);
}

static void run_piece(Run *run)
{
    Evaluation *stack = &run->evaluation;
    Piece *piece = &run->piece;
    while (cursor_left(&stack->code) > 0 && piece->bits == 0) {
        uint8_t op = cursor_byte(&stack->code);
        uint64_t value;
        if (++*run->steps > MAX_STEPS) {
            give_up(run, LACK_METHOD);
        } else if (op == DW_OP_piece || op == DW_OP_bit_piece) {
            piece->bits = saturating_product(cursor_uleb128(&stack->code), op == DW_OP_piece ? 8 : 1);
            piece->skipped_bits = op == DW_OP_piece ? 0 : cursor_uleb128(&stack->code);
        } else if (op == DW_OP_skip || op == DW_OP_bra) {
            branch(run, op);
        } else if (compute(run, op, &value)) {
            evaluation_push(stack, value);
        } else if (!place(run, op)) {
            evaluation_step(stack, op, &run->activation->registers, NULL);
        }
    }
    if (stack->code.failed)
        lacking(run, LACK_METHOD);
    if (!run->is_placed) {
        piece->kind = PIECE_MEMORY;
        piece->number = stack->depth > 0 ? evaluation_pop(stack) : lacking(run, LACK_OPTIMIZED_OUT);
    }
    if (piece->lack)
        piece->kind = PIECE_LACKING;
}

static Piece constant_piece(EntryRef entry)
{
    Value value = entry_value(entry, DW_AT_const_value);
    const char *text = unit_string(entry.unit, value);
    if (value.kind == VALUE_NUMBER)
        return (Piece){PIECE_NUMBER, .number = value.number};
    return (Piece){PIECE_BYTES, .bytes = text ? cursor_over(text, strlen(text) + 1) : value_block(value)};
}

PieceList location_of_variable(const Activation *activation, EntryRef variable)
{
    PieceList pieces = {0};
    EntryRef located = entry_with(variable, DW_AT_location), constant = entry_with(variable, DW_AT_const_value);
    if (!located.unit) {
        *VECTOR_ADD(&pieces) = constant.unit ? constant_piece(constant) : (Piece){.lack = LACK_OPTIMIZED_OUT};
        return pieces;
    }
    Cursor whole = location_code_at(located.unit, entry_value(located, DW_AT_location), activation->instruction);
    Cursor rest = whole;
    unsigned steps = 0;
    do {
        Run run = run_of(activation, located.unit, whole, &steps);
        run.evaluation.code = rest;
        run_piece(&run);
        *VECTOR_ADD(&pieces) = run.piece;
        rest = run.evaluation.code;
    } while (cursor_left(&rest) > 0);
    return pieces;
}

Lack location_compute(const Activation *activation, Unit *unit, Cursor code, const Address *object, uint64_t *result)
{
    unsigned steps = 0;
    Run run = run_of(activation, unit, code, &steps);
    if (object)
        evaluation_push(&run.evaluation, *object);
    run_piece(&run);
    *result = run.piece.number;
    return run.piece.kind == PIECE_BYTES ? LACK_METHOD : run.piece.lack;
}
