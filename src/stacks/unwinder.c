#include "stacks/unwinder.h"

#include <stdlib.h>

#include "base/index.h"
#include "layout/stack.h"
#include "stacks/frame_index.h"
#include "stacks/frame_size.h"
#include "unwind/rule_x86_64.h"
#include "unwind/step.h"

enum { MAX_COPIED_SEGMENT = 256 * MIB, MAX_STUDIED_FUNCTION = MIB, MAX_STUB_PUSHES = 2 };

typedef struct {
    bool tried;
    CfiTable table;
    uint8_t *copy;
} ModuleCode;

typedef struct {
    int module;
    bool described;
    bool is_frame;
    bool studied;
    size_t frame_size; /* 0 unless the code shows it */
    CfiRow row;
    CodeKind kind; /* of code outside the modules */
    const ManagedPlace *managed;
    Address method_start;
    uint64_t fingerprint;
} Place;

struct Unwinder {
    const Target *target;
    const MappingList *mappings;
    const ModuleList *modules;
    Symbolizer *symbolizer;
    ManagedCode *managed;
    ModuleCode *code;
    Index known;
    VECTOR(Place) places;
};

Unwinder *unwinder_create(const Target *target, const MappingList *mappings, const ModuleList *modules,
                          Symbolizer *symbolizer, ManagedCode *managed)
{
    Unwinder *unwinder = NEW(Unwinder);
    *unwinder = (Unwinder){.target = target,
                           .mappings = mappings,
                           .modules = modules,
                           .symbolizer = symbolizer,
                           .managed = managed,
                           .code = allocate(modules->records.count, sizeof(ModuleCode))};
    return unwinder;
}

void unwinder_destroy(Unwinder *unwinder)
{
    for (size_t i = 0; i < unwinder->modules->records.count; i++)
        free(unwinder->code[i].copy);
    free(unwinder->code);
    free(unwinder->places.items);
    index_deinit(&unwinder->known);
    free(unwinder);
}

static const uint8_t *file_bytes(const Unwinder *unwinder, int module, Address address, size_t size)
{
    const RecordModule *record = &unwinder->modules->records.items[module];
    return symbolizer_contents(unwinder->symbolizer, record, target_view(unwinder->target), address - record->bias,
                               size);
}

static void make_index(Unwinder *unwinder, int module)
{
    const RecordModule *record = &unwinder->modules->records.items[module];
    Range place =
        image_section(symbolizer_image(unwinder->symbolizer, record, target_view(unwinder->target)), ".eh_frame");
    place = (Range){record->bias + place.start, record->bias + place.end};
    const uint8_t *bytes = place.end - place.start - 1 < MAX_COPIED_SEGMENT
                               ? file_bytes(unwinder, module, place.start, place.end - place.start)
                               : NULL;
    if (bytes)
        unwinder->code[module].copy =
            (uint8_t *)(unwinder->code[module].table = cfi_table_with_index(bytes, place)).data;
}

/* The file comes first: reading the target would make it page all of that in. */
static const CfiTable *table_of(Unwinder *unwinder, int module)
{
    ModuleCode *code = &unwinder->code[module];
    const ModuleLayout *layout = &unwinder->modules->layouts.items[module];
    Address start = unwinder->modules->records.items[module].bias + layout->frame_segment.p_vaddr;
    size_t size = layout->frame_segment.p_filesz;
    if (!code->tried && size > 0) {
        const uint8_t *bytes = file_bytes(unwinder, module, start, size);
        if (!bytes && size <= MAX_COPIED_SEGMENT &&
            target_read(unwinder->target, start, code->copy = allocate(size, 1), size) == size)
            bytes = code->copy;
        code->table = (CfiTable){bytes, bytes ? size : 0, start, layout->frame_index};
    } else if (!code->tried) {
        make_index(unwinder, module);
    }
    code->tried = true;
    return &code->table;
}

const CfiTable *unwinder_table_at(Unwinder *unwinder, Address address)
{
    static const uint8_t nothing;
    static const CfiTable empty = {.data = &nothing};
    int module = modules_at(unwinder->modules, address);
    return module == NO_MODULE || !table_of(unwinder, module)->data ? &empty : table_of(unwinder, module);
}

/* Where the code cannot be read, call-frame information that covers the address has to do. */
static bool follows_call(const Unwinder *unwinder, const Place *place, Address pc)
{
    uint64_t code;
    if (target_read(unwinder->target, pc - sizeof code, &code, sizeof code) == sizeof code ||
        (unwinder->managed && place->module == NO_MODULE &&
         managed_code_read(unwinder->managed, pc - sizeof code, &code, sizeof code) == sizeof code))
        return code_ends_in_call(code);
    const uint8_t *bytes =
        place->module == NO_MODULE ? NULL : file_bytes(unwinder, place->module, pc - sizeof code, sizeof code);
    Cursor cursor = cursor_over(bytes, bytes ? sizeof code : 0);
    return bytes ? code_ends_in_call(cursor_unsigned(&cursor, sizeof code)) : place->module != NO_MODULE;
}

static void ask_runtime(const Unwinder *unwinder, Address pc, Place *place)
{
    CodeFacts facts = managed_code_at(unwinder->managed, pc & ~PC_EXACT, pc & PC_EXACT);
    *place = (Place){NO_MODULE,
                     .described = facts.has_row,
                     .is_frame = true,
                     .studied = true,
                     .row = facts.row,
                     .kind = facts.kind,
                     .managed = facts.place,
                     .method_start = facts.start,
                     .fingerprint = facts.fingerprint};
}

static Place study(Unwinder *unwinder, Address pc)
{
    Place place = {.module = modules_at(unwinder->modules, pc_instruction(pc))};
    const CfiTable *table = place.module == NO_MODULE ? NULL : table_of(unwinder, place.module);
    place.described = table && table->data && cfi_find_row(table, pc_instruction(pc), &place.row);
    if (place.described)
        recognize_fault_frame(&place.row);
    place.is_frame =
        (pc & PC_EXACT) || (place.described && place.row.signal_frame) || follows_call(unwinder, &place, pc);
    if (unwinder->managed && place.module == NO_MODULE && place.is_frame)
        ask_runtime(unwinder, pc, &place);
    return place;
}

/* It holds until the next call. */
static Place *examine(Unwinder *unwinder, Address pc)
{
    size_t index = index_intern(&unwinder->known, pc, unwinder->places.count);
    bool is_new = index == unwinder->places.count;
    Place *place = is_new ? VECTOR_ADD(&unwinder->places) : &unwinder->places.items[index];
    if (is_new ||
        (place->fingerprint && !managed_code_holds(unwinder->managed, place->method_start, place->fingerprint)))
        *place = study(unwinder, pc);
    return place;
}

static size_t frame_size_of(Unwinder *unwinder, Place *place, Address pc)
{
    if (place->studied)
        return place->frame_size;
    place->studied = true;
    const CfiTable *table = table_of(unwinder, place->module);
    Range function = cfi_find_function(table, pc_instruction(pc));
    size_t size = function.end - function.start;
    CfiRow first; /* a cold part begins in the middle of a frame */
    if (size > MAX_STUDIED_FUNCTION || !cfi_find_row(table, function.start, &first) ||
        first.cfa.how != CFI_IN_REGISTER || first.cfa.number != REGISTER_SP || first.cfa.value != sizeof(Address))
        return 0;
    const uint8_t *code = file_bytes(unwinder, place->module, function.start, size);
    return place->frame_size = code ? frame_size_at(code, size, (pc & ~PC_EXACT) - function.start) : 0;
}

/* The kernel does not tell the frame pointer of a blocked thread. */
static void derive_frame_pointer(Unwinder *unwinder, Place *place, Address pc, Registers *registers, Unwound *unwound)
{
    if (!place->described || register_known(registers, REGISTER_BP) || place->row.cfa.how != CFI_IN_REGISTER ||
        place->row.cfa.number != REGISTER_BP || !frame_size_of(unwinder, place, pc))
        return;
    Address bp = registers->values[REGISTER_SP] + place->frame_size - (uint64_t)place->row.cfa.value;
    register_set(registers, REGISTER_BP, bp);
    unwound->derived_bp = unwound->derived_bp ? unwound->derived_bp : bp;
}

/* For generated code, and modules without call-frame information. An interrupted function may not have set it up. */
static bool step_by_frame_pointer(const WordReader *stack, Registers *registers)
{
    Address bp = registers->values[REGISTER_BP], caller_bp, pc;
    if (!register_known(registers, REGISTER_BP) || bp % 8 != 0 ||
        bp - registers->values[REGISTER_SP] > RULE_MAX_FRAME || !stack->read(stack->context, bp, &caller_bp) ||
        !stack->read(stack->context, bp + 8, &pc))
        return false;
    *registers = (Registers){0};
    register_set(registers, REGISTER_PC, pc);
    register_set(registers, REGISTER_SP, bp + 16);
    register_set(registers, REGISTER_BP, caller_bp);
    return true;
}

/* A stub that resolves an interface's method pushes a register or two. Only managed code calls that one. */
static unsigned pushed_by_stub(const Unwinder *unwinder, const WordReader *stack, Address sp)
{
    Address word;
    for (unsigned i = 0; i <= MAX_STUB_PUSHES && stack->read(stack->context, sp + i * sizeof word, &word); i++) {
        Place place = {.module = modules_at(unwinder->modules, word)};
        if (follows_call(unwinder, &place, word) &&
            (i == 0 || managed_code_at(unwinder->managed, word, false).kind == CODE_METHOD))
            return i;
    }
    return 0;
}

/* The runtime's stubs have no frames, so the frame pointer would pass over the caller of one that is interrupted. */
static bool step_in_dotnet(const Unwinder *unwinder, const Place *place, const WordReader *stack, Registers *registers,
                           Unwound *unwound)
{
    if (!place->described && place->kind == CODE_METHOD)
        return false;
    CfiRow row =
        place->described ? place->row : frameless_row(pushed_by_stub(unwinder, stack, registers->values[REGISTER_SP]));
    unwound->lacks_register = !register_known(registers, row.cfa.number);
    return step_by_row(NULL, &row, stack, registers) && registers->values[REGISTER_PC] != 0;
}

/* What a live process can read may have become code since its mappings were listed. */
static bool is_nowhere(const Unwinder *unwinder, Address pc)
{
    const Mapping *mapping = mappings_find(unwinder->mappings, pc);
    return !(mapping && mapping->executable) &&
           !(target_is_live(unwinder->target) && target_read(unwinder->target, pc, &(uint8_t){0}, 1) == 1);
}

static bool step_from_nowhere(const WordReader *stack, Registers *registers)
{
    CfiRow row = frameless_row(0);
    return sp_is_at_entry(registers->values[REGISTER_SP]) && step_by_row(NULL, &row, stack, registers) &&
           registers->values[REGISTER_PC] != 0;
}

static bool step(Unwinder *unwinder, const Place *place, bool exact, const WordReader *stack, Registers *registers,
                 Unwound *unwound)
{
    if (place->kind == CODE_METHOD || (place->kind == CODE_STUB && exact))
        return step_in_dotnet(unwinder, place, stack, registers, unwound);
    if (exact && place->module == NO_MODULE && is_nowhere(unwinder, registers->values[REGISTER_PC]))
        return step_from_nowhere(stack, registers);
    bool generated = place->module == NO_MODULE || (!unwinder->modules->layouts.items[place->module].frame_index &&
                                                    !table_of(unwinder, place->module)->data);
    if (generated ? step_by_frame_pointer(stack, registers)
                  : place->described && step_by_row(table_of(unwinder, place->module), &place->row, stack, registers))
        return true;
    if (generated || place->described)
        unwound->lacks_register = generated || place->row.cfa.how != CFI_IN_REGISTER
                                      ? !register_known(registers, REGISTER_BP)
                                      : !register_known(registers, place->row.cfa.number);
    else if (!table_of(unwinder, place->module)->data)
        unwound->lacks_file = place->module;
    return false;
}

void unwound_clear(Unwound *unwound)
{
    *unwound = (Unwound){
        .frames = {unwound->frames.items, 0, unwound->frames.capacity}, .end = STACK_CUT, .lacks_file = NO_MODULE};
}

/* Adds frames. Returns the stack pointer of the last. */
static Address walk(Unwinder *unwinder, Registers registers, bool exact, const WordReader *stack, Unwound *unwound,
                    RegisterList *states)
{
    Address sp = registers.values[REGISTER_SP];
    for (Address pc = registers.values[REGISTER_PC] | (exact ? PC_EXACT : 0);
         unwound->frames.count < MAX_UNWOUND_FRAMES;) {
        Place *place = examine(unwinder, pc);
        if (!place->is_frame) {
            unwound->end = pc == 0 ? STACK_WHOLE : STACK_CUT;
            return sp;
        }
        *VECTOR_ADD(&unwound->frames) = (RecordFrame){
            .pc = pc & ~PC_EXACT, .module = place->module, .exact = pc & PC_EXACT, .managed = place->managed};
        sp = registers.values[REGISTER_SP];
        derive_frame_pointer(unwinder, place, pc, &registers, unwound);
        if (states)
            *VECTOR_ADD(states) = registers;
        if (place->described && place->row.registers[REGISTER_PC].how == CFI_UNDEFINED) {
            unwound->end = STACK_WHOLE;
            return sp;
        }
        if (!step(unwinder, place, pc & PC_EXACT, stack, &registers, unwound))
            return sp;
        pc = (registers.values[REGISTER_PC] & ~PC_EXACT) | (place->described && place->row.signal_frame ? PC_EXACT : 0);
    }
    unwound->end = STACK_TOO_DEEP;
    return sp;
}

void unwinder_walk(Unwinder *unwinder, Registers registers, const WordReader *stack, Unwound *unwound)
{
    if (unwinder->managed)
        managed_code_age(unwinder->managed);
    unwound_clear(unwound);
    walk(unwinder, registers, true, stack, unwound, NULL);
}

static bool read_word(void *target, Address address, uint64_t *word)
{
    return target_read(target, address, word, sizeof *word) == sizeof *word;
}

/* A core from another machine seldom comes with that one's libc, but .NET knows where it has left managed code. */
void unwinder_trace(Unwinder *unwinder, Registers registers, Unwound *unwound, RegisterList *states)
{
    const WordReader stack = {read_word, (void *)unwinder->target};
    unwound_clear(unwound);
    Address last = walk(unwinder, registers, true, &stack, unwound, states);
    Registers later;
    for (size_t count = 0; unwinder->managed && unwound->end == STACK_CUT && unwound->frames.count > count &&
                           managed_code_resume(unwinder->managed, &registers, last, &later);) {
        count = unwound->frames.count;
        last = walk(unwinder, later, false, &stack, unwound, states);
        if (unwound->frames.count > count)
            unwound->frames.items[count - 1].gap.frames = UNCOUNTED_FRAMES;
    }
}

/* Compilers describe a push some instructions after it, and need not describe a pop. */
static bool is_in_flux(const Unwinder *unwinder, const Registers *own, Address top, CfiLocation where, unsigned number)
{
    enum { MAX_PUSHED_BYTES = 64 };
    Address sp = own->values[REGISTER_SP];
    if (where.how != CFI_UNCHANGED)
        return where.how == CFI_AT_OFFSET && top + (uint64_t)where.value < sp;
    uint64_t word;
    for (Address at = sp; top - sp <= MAX_PUSHED_BYTES && at + sizeof word < top; at += sizeof word)
        if (read_word((void *)unwinder->target, at, &word) && word == own->values[number])
            return true;
    return false;
}

RegisterKeeping unwinder_find_register(Unwinder *unwinder, const Unwound *unwound, const RegisterList *states,
                                       size_t frame, unsigned number, Address *address)
{
    if (!register_known(&states->items[frame], number))
        return KEPT_NOWHERE;
    while (frame-- > 0) {
        const RecordFrame *callee = &unwound->frames.items[frame];
        const Place *place = examine(unwinder, callee->pc | (callee->exact ? PC_EXACT : 0));
        CfiLocation where = place->row.registers[number];
        Address top = states->items[frame + 1].values[REGISTER_SP];
        if (callee->exact && !place->row.signal_frame &&
            (!place->described || is_in_flux(unwinder, &states->items[frame], top, where, number)))
            return KEPT_IN_FLUX;
        if (place->described && !callee->gap.frames && where.how == CFI_UNCHANGED)
            continue;
        *address = top + (uint64_t)where.value;
        bool is_saved =
            where.how == CFI_AT_OFFSET ||
            (where.how == CFI_AT_EXPRESSION &&
             expression_evaluate(expression_code(table_of(unwinder, place->module), where), top, &states->items[frame],
                                 &(WordReader){read_word, (void *)unwinder->target}, address));
        return is_saved && !callee->gap.frames ? KEPT_IN_MEMORY : KEPT_NOWHERE;
    }
    return KEPT_IN_THREAD;
}
