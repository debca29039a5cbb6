/* Follows a value through the registers of a function. What goes into memory is lost to it. */
#pragma once

#include "code/body.h"
#include "code/function.h"
#include "code/patch/effect_x86_64.h"

/* A function's instructions, with the ways between them. */
typedef struct {
    Body body;
    size_t count;
    struct Turn {
        Effect effect;
        size_t next; /* the places of the steps that it leads to, or NOT_INDEXED */
        size_t target;
        bool is_led_to; /* otherwise only a jump table or an exception can get there */
        bool leaves;    /* it is a call, a tail call or a return */
    } * turns;
} Course;

/* It must be deinitialized even after an error. */
Error *course_read(const Scene *scene, const Function *function, Course *course);
void course_deinit(Course *course);

static inline const Instruction *course_instruction(const Course *course, size_t place)
{
    return &course->body.steps.items[place].instruction;
}

/* The registers that hold the value just before a step: on some way there, and on all. */
typedef struct {
    uint32_t may;
    uint32_t must;
    bool is_source; /* the step itself makes the value */
} Holders;

/* One for each step, for the caller to free. `sources` are the addresses of the steps that make the value. */
Holders *trail_follow(const Course *course, const AddressList *sources);

/* Those just after a step. */
Holders trail_step(const Course *course, size_t place, Holders before);

/* The registers in which a step that leaves the function hands values over; none for any other. */
uint32_t course_handed(const Course *course, size_t place);

bool trail_is_stored(const Course *course, const Holders *trail, size_t place);

/* The first step that reads memory through the value or computes with it, or NOT_INDEXED. Reads of the first
 * `header_bytes` do not count. */
size_t trail_first_computation(const Course *course, const Holders *trail, int64_t header_bytes);
