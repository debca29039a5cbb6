/* Works out how large a function's frame is at one of its instructions, by following its code from the start. That
 * gives the frame pointer, where only the stack pointer is known. */
#pragma once

#include "base/compiler.h"

/* From the stack pointer to that of the caller before its call, when the instruction at `offset` is next. 0 unless
 * the code proves it: a function that uses alloca, or aligns its stack, has no one size. */
size_t frame_size_at(const uint8_t *code, size_t size, size_t offset);
