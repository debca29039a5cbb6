/* Numbers, enums, pointers and strings as text, which is printable ASCII and whole UTF-8 characters. */
#pragma once

#include "base/writer.h"
#include "values/datum.h"

enum { MAX_SHOWN_CHARACTERS = 1000 };

/* Each writes nothing, and says why, if the value cannot be read. */
Lack write_scalar(Evaluator *evaluator, Writer *writer, Datum datum, bool in_hex);

/* With as few digits as tell it from the other numbers of `size` bytes. */
void write_float(Writer *writer, long double number, uint64_t size);

/* Quotes an array of characters. If it is `padded`, NULs at its end are left out. */
Lack write_characters(Evaluator *evaluator, Writer *writer, Datum array, bool padded);

/* Quotes up to the first NUL. */
void write_string_at(Evaluator *evaluator, Writer *writer, Address address);
