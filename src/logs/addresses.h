/* Names bare addresses in one file, which the user vouches for. */
#pragma once

#include "base/error.h"
#include "report/symbolized.h"
#include "symbols/symbolizer.h"

typedef struct {
    Symbolizer *symbolizer;
    RecordModule module;
    TextList notes;
} AddressNamer;

/* Hex digits, with or without "0x". */
bool address_parse(const char *text, Address *address);

/* `base` is where the start of the file was mapped, or 0 if the addresses are the file's own. `path` and `folders` must
 * outlive the namer, which needs its deinit even after an error. */
Error *address_namer_init(AddressNamer *namer, const char *path, Address base, const OptionList *folders);
void address_namer_deinit(AddressNamer *namer);

/* The address is that of the instruction, not a return address. */
NamedAddress address_namer_name(AddressNamer *namer, Address address);
