/* The stack of an allocation or free, usually without unwinding.
 *
 * A stored stack knows where each of its return addresses lies, so a guess at the current stack is proved by reading
 * those words, which the processor does side by side. The first guess is a stack seen before with this return address
 * at this depth. Where it fails, the word that differed picks the next guess. Only a stack that no guess finds is
 * unwound. */
#pragma once

#include "layout/stack.h"

/* The stack of whoever called the function that this is used in. */
#define CALLER_STACK(api) stack_capture_frame((api), __builtin_frame_address(0))

Stack *stack_capture(Api api, Address pc, Address sp, Address bp);

ALWAYS_INLINE Stack *stack_capture_frame(Api api, const Address *frame)
{
    return stack_capture(api, frame[1], (Address)(frame + 2), frame[0]);
}
