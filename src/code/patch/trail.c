#include "code/patch/trail.h"

#include <stdlib.h>

typedef struct Turn Turn;

/* Padding after a jump leads nowhere. */
static void link_step(Course *course, size_t place)
{
    const Instruction *instruction = course_instruction(course, place);
    Turn *turn = &course->turns[place];
    bool is_padding = instruction->is_idle && !turn->is_led_to && place > 0 && !instruction_is_landing_pad(instruction);
    bool goes_on = instruction_goes_on(instruction) && !is_padding;
    turn->next = goes_on ? body_find(&course->body, instruction_end(instruction)) : NOT_INDEXED;
    if (turn->next != NOT_INDEXED)
        course->turns[turn->next].is_led_to = true;
}

Error *course_read(const Scene *scene, const Function *function, Course *course)
{
    *course = (Course){0};
    Error *error = body_read(&course->body, scene, &function->ranges);
    course->count = error ? 0 : course->body.steps.count;
    course->turns = allocate(course->count + 1, sizeof(Turn));
    for (size_t i = 0; i < course->count; i++) {
        const Instruction *instruction = course_instruction(course, i);
        Turn *turn = &course->turns[i];
        bool jumps = instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
        turn->effect = effect_of(instruction);
        turn->target = jumps ? body_find(&course->body, instruction_target(instruction)) : NOT_INDEXED;
        turn->leaves = instruction->flow == FLOW_CALL || instruction->flow == FLOW_RETURN ||
                       (jumps && turn->target == NOT_INDEXED);
        if (turn->target != NOT_INDEXED)
            course->turns[turn->target].is_led_to = true;
    }
    for (size_t i = 0; i < course->count; i++)
        link_step(course, i);
    return error;
}

void course_deinit(Course *course)
{
    body_deinit(&course->body);
    free(course->turns);
}

Holders trail_step(const Course *course, size_t place, Holders before)
{
    const Effect *effect = &course->turns[place].effect;
    Holders after = {before.may & ~effect->writes, before.must & ~effect->writes, false};
    uint32_t inputs = effect->kind == EFFECT_COPY     ? effect->reads
                      : effect->kind == EFFECT_CHOICE ? effect->reads | effect->writes
                                                      : 0;
    after.may |= before.is_source || (before.may & inputs) ? effect->writes : 0;
    after.must |= before.is_source || (inputs && (before.must & inputs) == inputs) ? effect->writes : 0;
    return after;
}

static bool join(Holders *trail, size_t place, Holders arriving)
{
    if (place == NOT_INDEXED)
        return false;
    Holders old = trail[place];
    trail[place].may |= arriving.may;
    trail[place].must &= arriving.must;
    return old.may != trail[place].may || old.must != trail[place].must;
}

/* A jump through a table may land wherever nothing else leads. */
Holders *trail_follow(const Course *course, const AddressList *sources)
{
    Holders *trail = allocate(course->count + 1, sizeof *trail), tabled = {0};
    for (size_t i = 1; i < course->count; i++)
        trail[i].must = course->turns[i].is_led_to ? UINT32_MAX : 0;
    VECTOR_EACH (source, sources)
        trail[min_u64(body_find(&course->body, *source), course->count)].is_source = true;
    for (bool changes = true; changes;) {
        changes = false;
        for (size_t i = 0; i < course->count; i++) {
            const Turn *turn = &course->turns[i];
            if (i > 0 && !turn->is_led_to)
                join(trail, i, tabled);
            Holders after = trail_step(course, i, trail[i]);
            changes |= join(trail, turn->next, after);
            changes |= join(trail, turn->target, after);
            changes |= instruction_is_computed_jump(course_instruction(course, i)) && join(&tabled, 0, after);
        }
    }
    for (size_t i = 0; i < course->count; i++)
        trail[i].must &= trail[i].may;
    return trail;
}

uint32_t course_handed(const Course *course, size_t place)
{
    return !course->turns[place].leaves                             ? 0
           : course_instruction(course, place)->flow == FLOW_RETURN ? RESULT_REGISTERS
                                                                    : ARGUMENT_REGISTERS;
}

bool trail_is_stored(const Course *course, const Holders *trail, size_t place)
{
    const Effect *effect = &course->turns[place].effect;
    return effect->kind == EFFECT_STORE && (trail[place].is_source || (effect->reads & trail[place].may));
}

size_t trail_first_computation(const Course *course, const Holders *trail, int64_t header_bytes)
{
    for (size_t i = 0; i < course->count; i++) {
        const Effect *effect = &course->turns[i].effect;
        bool is_in_header = effect->offset >= 0 && effect->offset < header_bytes;
        if (((effect->bases & trail[i].may) && !is_in_header) ||
            (effect->kind == EFFECT_OTHER && (trail[i].is_source || (effect->reads & trail[i].may))))
            return i;
    }
    return NOT_INDEXED;
}
