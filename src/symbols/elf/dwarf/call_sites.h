/* What a caller knows about the arguments that it passed, which its callee may have overwritten since. */
#pragma once

#include "symbols/elf/dwarf/entry.h"

/* The expression, for the caller's frame, of what a register held as `callee` was entered. `return_address` is of the
 * caller's file. The result has failed unless that call is sure to have entered the callee, without any tail call. */
Cursor call_site_argument(EntryRef caller, Address return_address, EntryRef callee, uint64_t register_number);
