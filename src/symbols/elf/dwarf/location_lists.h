/* The expression that says where a variable is, at one instruction. */
#pragma once

#include "symbols/elf/dwarf/unit.h"

/* `location` is an expression or a list of them. The result is empty if the variable is nowhere at that address of the
 * module's file, and has failed if the list is damaged. */
Cursor location_code_at(Unit *unit, Value location, Address address);
