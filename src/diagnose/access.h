/* What a faulting instruction tried to do. A core does not record it. */
#pragma once

#include "stacks/scene.h"

enum { MAX_INSTRUCTION_BYTES = 15 };

/* `code` is what could be read at the pc, and `address` where the access faulted. */
Access access_of_instruction(const uint8_t *code, size_t size, const Registers *registers, Address address);

/* Takes the registers back into the call that has just been made. False if there is no sign of one. */
bool registers_before_call(const Scene *scene, Registers *registers);

/* Whether the byte before the pc is a breakpoint of the program's own. */
bool is_breakpoint(uint8_t byte);
