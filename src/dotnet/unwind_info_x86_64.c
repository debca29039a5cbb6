#include "dotnet/unwind_info.h"

#include "base/cursor.h"

enum { MAX_PARTS = 4096, PE_HEADER_PLACE = 0x3c, PE_EXCEPTION_DIRECTORY = 0xa0, LONGEST_EPILOGUE = 32 };

/* Its three are offsets from one base. */
typedef struct {
    uint32_t start;
    uint32_t end;
    uint32_t unwind_info;
} FunctionEntry;

/* The word before compiled code points to this. Its entries follow the count. */
typedef struct {
    Address unused[3];
    Address method;
    uint32_t count;
} CodeHeader;

static bool read_entry(Runtime *runtime, Address table, size_t index, FunctionEntry *entry)
{
    return runtime_read(runtime, table + index * sizeof *entry, entry, sizeof *entry) == sizeof *entry;
}

static MethodParts read_parts(Runtime *runtime, Range code, Address base, Address table, size_t count)
{
    MethodParts parts = {0};
    FunctionEntry entry;
    for (size_t i = 0; i < min_u64(count, MAX_PARTS) && read_entry(runtime, table, i, &entry) &&
                       range_holds(code, base + entry.start);
         i++)
        *VECTOR_ADD(&parts) = (MethodPart){{base + entry.start, base + entry.end}, base + entry.unwind_info};
    return parts;
}

MethodParts parts_of_compiled(Runtime *runtime, Range code, Address method)
{
    Address at = runtime_number(runtime, code.start - sizeof(Address), sizeof(Address));
    Address table = at + offsetof(CodeHeader, count) + sizeof(uint32_t);
    CodeHeader header;
    FunctionEntry first;
    if (runtime_read(runtime, at, &header, sizeof header) != sizeof header || header.method != method ||
        !read_entry(runtime, table, 0, &first))
        return (MethodParts){0};
    return read_parts(runtime, code, code.start - first.start, table, header.count);
}

MethodParts parts_of_precompiled(Runtime *runtime, Range code, Address image)
{
    Address directory = image + runtime_number(runtime, image + PE_HEADER_PLACE, 4) + PE_EXCEPTION_DIRECTORY;
    Address table = image + runtime_number(runtime, directory, 4);
    size_t count = runtime_number(runtime, directory + 4, 4) / sizeof(FunctionEntry);
    FunctionEntry entry;
    for (size_t low = 0, high = count, middle;
         low < high && read_entry(runtime, table, middle = (low + high) / 2, &entry);) {
        if (image + entry.start == code.start)
            return read_parts(runtime, code, image, table + middle * sizeof entry, count - middle);
        if (image + entry.start < code.start)
            low = middle + 1;
        else
            high = middle;
    }
    return (MethodParts){0};
}

/* A row in the making. Places count up from the stack pointer that the prologue has left. */
typedef struct {
    unsigned base;
    int64_t base_place;
    int64_t top;
    int64_t places[REGISTER_COUNT];
    uint32_t saved;
} Layout;

static void save_at(Layout *layout, unsigned number, int64_t place)
{
    layout->places[context_register(number)] = place;
    layout->saved |= 1U << context_register(number);
}

static void save_by_push(Layout *layout, unsigned number)
{
    save_at(layout, number, layout->top);
    layout->top += (int64_t)sizeof(Address);
}

static CfiRow row_of(Layout layout)
{
    save_by_push(&layout, REGISTER_PC);
    CfiRow row = {.cfa = {layout.top - layout.base_place, CFI_IN_REGISTER, (uint8_t)layout.base}};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        if (layout.saved >> i & 1)
            row.registers[i] = (CfiLocation){layout.places[i] - layout.top, CFI_AT_OFFSET, 0};
    return row;
}

CfiRow frameless_row(unsigned pushed)
{
    return row_of((Layout){.base = REGISTER_SP, .top = (int64_t)(pushed * sizeof(Address))});
}

/* A jump within the method, as through the table of a switch, is no tail call. Those through a register have REX.W. */
static bool leaves_method(Cursor code, Address pc, Range method)
{
    uint8_t first = cursor_byte(&code);
    if (first == 0xe9)
        return !range_holds((Range){method.start + 1, method.end},
                            pc + 5 + (uint64_t)(int32_t)cursor_unsigned(&code, 4));
    uint8_t second = cursor_byte(&code), third = cursor_byte(&code);
    return first == 0xc3 || (first == 0xff && second == 0x25) ||
           ((first & 0xf8) == 0x48 && second == 0xff && (third & 0x38) == 0x20);
}

/* The data describe prologues alone. Once the locals are dropped, an epilogue is pops and a return or a tail call. */
static bool find_in_epilogue(Runtime *runtime, Range method, Address pc, CfiRow *row)
{
    uint8_t bytes[LONGEST_EPILOGUE];
    size_t size = runtime_read(runtime, pc, bytes, sizeof bytes), at = 0;
    Layout layout = {.base = REGISTER_SP};
    for (bool is_high; at + 1 < size && (bytes[at + (is_high = bytes[at] == 0x41)] & 0xf8) == 0x58; at += 1U + is_high)
        save_by_push(&layout, 8U * is_high + (bytes[at + is_high] & 7));
    *row = row_of(layout);
    return leaves_method(cursor_over(bytes + at, size - at), pc + at, method);
}

typedef enum {
    PUSH,
    ALLOCATE_LARGE,
    ALLOCATE_SMALL,
    SET_FRAME,
    SAVE,
    SAVE_FAR,
    SAVE_VECTOR = 8,
    SAVE_VECTOR_FAR,
    SET_FRAME_FAR = 11
} Operation;

static uint64_t read_operand(Cursor *codes, Operation operation, unsigned detail)
{
    if (operation == SAVE_FAR || operation == SAVE_VECTOR_FAR || operation == SET_FRAME_FAR ||
        (operation == ALLOCATE_LARGE && detail))
        return cursor_unsigned(codes, 4);
    return operation == SAVE || operation == SAVE_VECTOR || operation == ALLOCATE_LARGE ? 8 * cursor_unsigned(codes, 2)
                                                                                        : 0;
}

/* `frame` has the frame register in its low half, and that one's place in the other. */
static bool undo(Layout *layout, Operation operation, unsigned detail, int64_t operand, uint8_t frame)
{
    switch (operation) {
    case PUSH:
        save_by_push(layout, detail);
        return true;
    case ALLOCATE_LARGE:
    case ALLOCATE_SMALL:
        layout->top += operation == ALLOCATE_SMALL ? 8L * (detail + 1) : operand;
        return true;
    case SET_FRAME:
    case SET_FRAME_FAR:
        layout->base = context_register(frame & 0xf);
        layout->base_place = layout->top + 16 * (operation == SET_FRAME ? frame >> 4 : operand);
        return true;
    case SAVE:
    case SAVE_FAR:
        save_at(layout, detail, layout->top + operand);
        return true;
    default:
        return operation == SAVE_VECTOR || operation == SAVE_VECTOR_FAR;
    }
}

bool part_find_row(Runtime *runtime, const MethodPart *part, Range method, Address pc, bool exact, CfiRow *row)
{
    enum { VERSION = 1, CHAINED = 0x20 };
    uint8_t bytes[4 + 2 * UINT8_MAX];
    Cursor info = cursor_over(bytes, runtime_read(runtime, part->unwind_info, bytes, sizeof bytes));
    uint8_t kind = cursor_byte(&info), prologue = cursor_byte(&info), count = cursor_byte(&info);
    uint8_t frame = cursor_byte(&info);
    Cursor codes = cursor_take(&info, 2UL * count);
    if (info.failed || (kind & (CHAINED | 7)) != VERSION)
        return false;
    if (exact && pc - part->code.start >= prologue && find_in_epilogue(runtime, method, pc, row))
        return true;
    Layout layout = {.base = REGISTER_SP};
    while (cursor_left(&codes) > 0) { /* from the prologue's last instruction to its first */
        uint8_t done_at = cursor_byte(&codes), code = cursor_byte(&codes);
        uint64_t operand = read_operand(&codes, code & 0xf, code >> 4);
        if (done_at <= pc - part->code.start && !undo(&layout, code & 0xf, code >> 4, (int64_t)operand, frame))
            return false;
    }
    *row = row_of(layout);
    return !codes.failed;
}
