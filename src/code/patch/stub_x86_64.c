#include "code/patch/stub.h"

#include <stdlib.h>
#include <string.h>

#include "code/dead_ends.h"

enum { RETURN_BYTE = 0xc3, FUNCTION_ALIGNMENT = 16, MAX_SEARCHED_BYTES = 16 * MIB, FLOAT_LOAD_BYTES = 8 };

static void emit(Edit *edit, const char *opcode, uint64_t operand, size_t operand_size)
{
    uint8_t *end = mempcpy(edit->after, opcode, strlen(opcode));
    end = mempcpy(end, &operand, operand_size);
    *end = RETURN_BYTE;
    edit->size = (uint32_t)(end + 1 - edit->after);
}

/* It touches no register but that of the result, as gcc's callers may know which ones a function leaves alone. */
static void assemble(Edit *edit, Result result, Address constant)
{
    if (result.kind == RESULT_NONE)
        emit(edit, "", 0, 0);
    else if (result.kind == RESULT_FLOAT) /* movsd constant(%rip), %xmm0 */
        emit(edit, "\xf2\x0f\x10\x05", constant - (edit->address + FLOAT_LOAD_BYTES), sizeof(uint32_t));
    else if (result.bits == 0) /* xor %eax, %eax */
        emit(edit, "\x31\xc0", 0, 0);
    else if (result.bits <= UINT32_MAX) /* mov $bits, %eax */
        emit(edit, "\xb8", result.bits, sizeof(uint32_t));
    else if ((int64_t)result.bits == (int32_t)result.bits) /* mov $bits, %rax */
        emit(edit, "\x48\xc7\xc0", result.bits, sizeof(uint32_t));
    else /* movabs */
        emit(edit, "\x48\xb8", result.bits, sizeof(uint64_t));
}

static Address end_of_padding(const Scene *scene, Address end)
{
    const char *symbol;
    while (end % FUNCTION_ALIGNMENT != 0 && function_part_at(scene, end, &symbol).end == 0) {
        Instruction filler = code_instruction_at(scene, end);
        if (!filler.is_idle && *filler.bytes != BREAKPOINT_BYTE)
            break;
        end = instruction_end(&filler);
    }
    return end;
}

static Error *check_jumps(const Body *body, const Edit *edit)
{
    VECTOR_EACH (step, &body->steps) {
        const Instruction *instruction = &step->instruction;
        if (range_holds(edit->guard, instruction_target(instruction)))
            return error_create(0, "the jump at 0x%lx leads into the %u bytes that would be replaced",
                                instruction->address, edit->size);
        if (instruction->flow == FLOW_CALL && range_holds(edit->guard, instruction_end(instruction)))
            return error_create(0, "the call at 0x%lx returns into the %u bytes that would be replaced",
                                instruction->address, edit->size);
    }
    return NULL;
}

/* Code that is written by hand may enter another function past its start: from nearby, or by a long jump. */
static Error *check_strangers(const Scene *scene, const Function *function, const Edit *edit)
{
    const Mapping *mapping = mappings_find(&scene->mappings, edit->address);
    Range searched = {edit->address - min_u64(edit->address - mapping->range.start, MAX_SEARCHED_BYTES / 2),
                      min_u64(mapping->range.end, edit->address + MAX_SEARCHED_BYTES / 2)};
    AUTO_FREE uint8_t *code = allocate(searched.end - searched.start, 1);
    size_t size = code_read(scene, searched.start, code, searched.end - searched.start);
    CLEANUP(body_deinit) Body suspects = {0};
    Address decoded = 0;
    for (size_t at = 1; at + sizeof(int32_t) <= size; at++) {
        int32_t distance;
        memcpy(&distance, code + at, sizeof distance);
        Address field = searched.start + at;
        if (!range_holds(edit->guard, field + sizeof distance + (uint64_t)distance) &&
            !range_holds(edit->guard, field + 1 + (uint64_t)(int8_t)code[at]))
            continue;
        const char *symbol;
        Range part = function_part_at(scene, field, &symbol);
        if (part.start != decoded && !function_holds(function, field))
            error_destroy(body_add(&suspects, scene, part));
        decoded = part.start;
    }
    return check_jumps(&suspects, edit);
}

static Error *check_room(const Scene *scene, const Function *function, Edit *edit)
{
    Address end = end_of_padding(scene, function->ranges.items->end);
    if (edit->address + edit->size > end || code_read(scene, edit->address, edit->before, edit->size) != edit->size)
        return error_create(0, "%s has room for %lu bytes, and returning that takes %u", function->name,
                            end - edit->address, edit->size);
    edit->guard = (Range){edit->address + 1, edit->address + edit->size};
    CLEANUP(body_deinit) Body body = {0};
    Error *error = body_read(&body, scene, &function->ranges);
    if (error || (error = check_jumps(&body, edit)))
        return error;
    VECTOR_EACH (step, &body.steps)
        if (step->instruction.flow != FLOW_CALL && instruction_target(&step->instruction) == edit->address)
            return error_create(0,
                                "the jump at 0x%lx loops back to the start, so a call that is under way would be "
                                "cut short",
                                step->instruction.address);
    return check_strangers(scene, function, edit);
}

/* endbr64 stays, for processors that check indirect calls. */
Error *stub_plan(PatchLedger *ledger, const Function *function, Result result, EditList *edits)
{
    const Scene *scene = &ledger->subject->scene;
    CLEANUP(namer_deinit) Namer namer = {.subject = ledger->subject, .function = function};
    if (!ledger->is_forced && !function_may_return(&namer))
        return error_create(0,
                            "%s never returns, so its callers may have no code to go on with; add -force if they have",
                            function->name);
    Instruction first = code_instruction_at(scene, function->entry);
    Edit *edit = VECTOR_ADD(edits);
    *edit = (Edit){instruction_is_landing_pad(&first) ? instruction_end(&first) : first.address, .role = EDIT_ENTRY};
    assemble(edit, result, 0);
    Error *error = check_room(scene, function, edit);
    Address constant;
    if (!error && result.kind == RESULT_FLOAT &&
        !(error =
              patch_ledger_store(ledger, PART_CONSTANTS, edit->address, &result.bits, sizeof result.bits, &constant)))
        assemble(edit, result, constant);
    return error;
}
