/* The instructions of some code, as they are in the target's memory. */
#pragma once

#include "code/instruction_x86_64.h"
#include "stacks/scene.h"

enum { MAX_BODY_BYTES = MIB };

typedef struct {
    Instruction instruction;
    bool is_changed;     /* its bytes differ from those of the module's file */
    bool has_breakpoint; /* int3 stands in for its first byte, and `instruction` is what that hides */
} Step;

/* In the order of the ranges. All zeros is an empty one. */
typedef struct {
    VECTOR(Step) steps;
    Index places;
} Body;

/* As scene_read, for assemblies too. */
size_t code_read(const Scene *scene, Address address, void *out, size_t size);

/* A pointer; 0 if it cannot be read. */
Address code_read_word(const Scene *scene, Address address);

/* FLOW_INVALID if it cannot be read. */
Instruction code_instruction_at(const Scene *scene, Address address);

/* Appends those of a range. What a patch has left of an instruction becomes one step with FLOW_INVALID. */
Error *body_add(Body *body, const Scene *scene, Range range);
Error *body_read(Body *body, const Scene *scene, const RangeList *ranges);
void body_deinit(Body *body);

/* The place of the step that starts there, or NOT_INDEXED. */
static inline size_t body_find(const Body *body, Address address)
{
    return index_find(&body->places, address);
}
