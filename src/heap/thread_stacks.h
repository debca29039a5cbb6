/* The stacks that glibc has made for threads, found without its debugging information. */
#pragma once

#include "target/target.h"

/* From the bottom of the thread's stack, with any guard, up to its descriptor. Empty for the main thread, and wherever
 * no descriptor is at the thread pointer. Its static thread-local storage is at the top of that range. */
Range thread_stack_of(const Target *target, Address thread_pointer);

/* The same for a stack that ends at this address, whether its thread still runs or glibc keeps it for the next one. */
Range thread_stack_ending_at(const Target *target, Address end);
