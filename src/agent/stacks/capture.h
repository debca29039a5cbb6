/* The stack of an allocation or free, usually without unwinding.
 *
 * A stored stack knows where each of its return addresses lies, so a guess at the current stack is proved by reading
 * those words, which the processor does side by side. The first guess is the thread's habit: the stack that came
 * after its latest one before. The next is a stack seen with this return address at this depth. Where that fails, the
 * word that differed picks another. Only a stack that no guess finds is unwound. */
#pragma once

#include "layout/stack.h"

/* The stack of whoever called the function that this is used in. */
#define CALLER_STACK(api) stack_capture_frame((api), __builtin_frame_address(0))

/* How many first guesses a thread with a cache remembers. */
enum { HABITS = 512 };

Stack *stack_capture(Api api, Address pc, Address sp, Address bp);

ALWAYS_INLINE Stack *stack_capture_frame(Api api, const Address *frame)
{
    return stack_capture(api, frame[1], (Address)(frame + 2), frame[0]);
}
