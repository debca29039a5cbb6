/* Parts of a thread's stacks, as they were at one moment. */
#pragma once

#include "stacks/scene.h"

enum { MAX_STACK_PIECES = 4 };

typedef struct {
    const Scene *scene;
    Range ranges[MAX_STACK_PIECES];
    uint8_t *bytes[MAX_STACK_PIECES];
    size_t count;
    bool is_still;  /* the thread is believed not to move, so more pieces are read as they are needed */
    Address missed; /* the first address that was wanted beyond them, or 0 */
} StackCopy;

/* Leaves it empty. */
void stack_copy_deinit(StackCopy *copy);

/* Reads a first piece from the stack pointer on, and again any later ones. */
void stack_copy_take(StackCopy *copy, Address sp);

/* Makes room for a piece where the last walk missed one. False if that cannot help. */
bool stack_copy_widen(StackCopy *copy);

void stack_copy_walk(StackCopy *copy, Registers registers, Unwound *unwound);
