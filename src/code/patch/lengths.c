#include "code/patch/lengths.h"

#include <stdlib.h>
#include <string.h>

#include "code/patch/callees.h"

enum { MAX_STRETCH = 40, NEARBY = 6 };

#define SAME_LENGTH "; a text of the same length, %zu, can be patched in"

Error *edit_of_reference(const Instruction *instruction, const Reference *reference, EditRole role, uint64_t value,
                         Edit *edit)
{
    *edit = (Edit){instruction->address, .from = reference->address, .to = value, .role = role,
                   .size = instruction->length};
    memcpy(edit->before, instruction->bytes, instruction->length);
    return reference->size >= sizeof(uint32_t) && instruction_with(instruction, reference, value, edit->after)
               ? NULL
               : error_create(0, "the instruction at 0x%lx has no room for 0x%lx", instruction->address, value);
}

/* The terminator may be counted. */
static bool makes_length(const LengthQuestion *question, size_t place)
{
    const Effect *effect = &question->course->turns[place].effect;
    return (effect->kind == EFFECT_NUMBER || effect->kind == EFFECT_STORE) && effect->has_number &&
           (uint64_t)effect->number - question->old_length <= 1;
}

static size_t pointer_stored_near(const LengthQuestion *question, size_t place)
{
    for (size_t i = place - min_u64(place, NEARBY); i < min_u64(place + NEARBY, question->course->count); i++)
        if (trail_is_stored(question->course, question->trail, i))
            return i;
    return NOT_INDEXED;
}

static Range with_step(const Course *course, Range range, size_t place)
{
    const Instruction *instruction = course_instruction(course, place);
    return range_union(range, (Range){instruction->address, instruction_end(instruction)});
}

/* Whether the number has no other use: one straight way leads from it to `end`, on which the string is surely there
 * too, and nothing else reads it. */
static bool serves_only(const LengthQuestion *question, size_t start, size_t end, Range *stretch)
{
    const Course *course = question->course;
    Holders pointer = question->trail[start], number = {.is_source = true};
    size_t at = start;
    for (size_t steps = 0; at != end; steps++) {
        const struct Turn *turn = &course->turns[at];
        *stretch = with_step(course, *stretch, at);
        if (steps == MAX_STRETCH || turn->leaves || (turn->next == NOT_INDEXED) == (turn->target == NOT_INDEXED) ||
            (turn->effect.kind != EFFECT_COPY && ((turn->effect.reads | turn->effect.bases) & number.may)))
            return false;
        pointer = trail_step(course, at, pointer);
        number = trail_step(course, at, number);
        at = min_u64(turn->next, turn->target);
        pointer.is_source = question->trail[at].is_source;
    }
    *stretch = with_step(course, *stretch, end);
    uint32_t handed = course_handed(course, end);
    return (pointer.must & handed) && (pointer.may & handed) == (pointer.must & handed) &&
           !(number.may & CALLEE_SAVED_REGISTERS);
}

static bool is_result_checked(const LengthQuestion *question, size_t call)
{
    for (size_t i = call + 1; i < min_u64(call + NEARBY, question->course->count); i++) {
        const Effect *effect = &question->course->turns[i].effect;
        if (effect->kind == EFFECT_COMPARE && effect->has_number && effect->number > 0 &&
            (uint64_t)effect->number + 1 - question->old_length <= 2)
            return true;
    }
    return false;
}

static Error *add_edit(const LengthQuestion *question, size_t place, Range stretch, EditList *edits)
{
    const Instruction *instruction = course_instruction(question->course, place);
    const Reference *field = &instruction->references[instruction->references->kind != REFERS_TO_NUMBER];
    Edit *edit = VECTOR_ADD(edits);
    Error *error = edit_of_reference(instruction, field, EDIT_LENGTH,
                                     field->address - question->old_length + question->new_length, edit);
    edit->guard = stretch;
    return error;
}

static Error *ask_about(const LengthQuestion *question, size_t place, const char *receiver)
{
    return error_create(0,
                        "the number %ld at 0x%lx goes with the string to %s, and may be its length; add '-length "
                        "change' if it is, or '-length keep' if not",
                        question->course->turns[place].effect.number,
                        course_instruction(question->course, place)->address, receiver);
}

/* `holders` have the number that `place` makes when `call` is reached. */
static Error *plan_handed(const LengthQuestion *question, size_t place, size_t call, uint32_t holders, bool *is_served,
                          EditList *edits)
{
    CLEANUP(callee_deinit)
    Callee callee = callee_of(question->scene, question->course, call, question->trail[call].may);
    if (callee.taking == TAKES_UNKNOWN && question->choice != LENGTH_CHANGE)
        return question->choice == LENGTH_KEEP ? NULL : ask_about(question, place, callee.name);
    if (callee.taking != TAKES_UNKNOWN && (callee.taking != TAKES_LENGTH || !(holders & callee.lengths)))
        return NULL;
    Range stretch = {0};
    const char *obstacle = !serves_only(question, place, call, &stretch)  ? "may serve other code too"
                           : is_result_checked(question, call)            ? "is also compared with the result"
                           : is_served[call] && question->old_length == 1 ? "cannot be told from the size"
                                                                          : NULL;
    is_served[call] = true;
    if (obstacle)
        return error_create(0, "the length that goes to %s, at 0x%lx, %s" SAME_LENGTH, callee.name,
                            course_instruction(question->course, place)->address, obstacle, question->old_length);
    return add_edit(question, place, stretch, edits);
}

static Error *plan_stored(const LengthQuestion *question, size_t place, size_t store, EditList *edits)
{
    const Course *course = question->course;
    size_t beside = pointer_stored_near(question, store);
    if (beside == NOT_INDEXED || question->choice == LENGTH_KEEP)
        return NULL;
    if (question->choice == LENGTH_CHECK)
        return ask_about(question, place, "memory");
    size_t first = min_u64(place, beside), last = max_u64(store, beside);
    bool is_straight = place <= store && (question->trail[beside].is_source ||
                                          (question->trail[beside].must & course->turns[beside].effect.reads));
    for (size_t i = first; i < last; i++)
        is_straight &= course_instruction(course, i)->flow == FLOW_ON;
    if (!is_straight)
        return error_create(0, "the length at 0x%lx may serve other code too" SAME_LENGTH,
                            course_instruction(course, place)->address, question->old_length);
    return add_edit(question, place, with_step(course, with_step(course, (Range){0}, first), last), edits);
}

static Error *plan_number(const LengthQuestion *question, size_t place, bool *is_served, EditList *edits)
{
    const Course *course = question->course;
    Address source = course_instruction(course, place)->address;
    AUTO_FREE Holders *number = trail_follow(course, &(AddressList){&source, 1, 1});
    Error *error = NULL;
    for (size_t i = 0; i < course->count && !error; i++) {
        uint32_t handed = course_handed(course, i);
        if ((number[i].may & handed) && (question->trail[i].may & handed))
            error = plan_handed(question, place, i, number[i].may, is_served, edits);
        else if (trail_is_stored(course, number, i))
            error = plan_stored(question, place, i, edits);
    }
    return error;
}

static Error *check_call(const LengthQuestion *question, size_t call, bool is_served)
{
    uint32_t holders = question->trail[call].may & course_handed(question->course, call);
    if (!holders || is_served)
        return NULL;
    CLEANUP(callee_deinit) Callee callee = callee_of(question->scene, question->course, call, holders);
    Address address = course_instruction(question->course, call)->address;
    if (callee.taking == TAKES_BLOCK)
        return error_create(0, "the string goes to %s at 0x%lx, with a count that other memory is made for" SAME_LENGTH,
                            callee.name, address, question->old_length);
    if (callee.taking == TAKES_LENGTH && question->choice != LENGTH_KEEP)
        return error_create(0,
                            "the string goes to %s at 0x%lx with a count that is not its plain length; add '-length "
                            "keep' to leave that as it is",
                            callee.name, address);
    return NULL;
}

Error *lengths_plan(const LengthQuestion *question, EditList *edits)
{
    size_t count = question->old_length == question->new_length ? 0 : question->course->count;
    AUTO_FREE bool *is_served = allocate(count + 1, sizeof *is_served);
    Error *error = NULL;
    for (size_t i = 0; i < count && !error; i++)
        error = makes_length(question, i) ? plan_number(question, i, is_served, edits) : NULL;
    for (size_t i = 0; i < count && !error; i++)
        error = check_call(question, i, is_served[i]);
    return error;
}
