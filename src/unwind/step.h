/* Steps from a frame to its caller with every register, for the frames that no compact rule describes. */
#pragma once

#include "unwind/expression.h"

/* Turns `registers` into the caller's. False, changing nothing, if the caller's pc cannot be known. */
bool step_by_row(const CfiTable *table, const CfiRow *row, const WordReader *memory, Registers *registers);
