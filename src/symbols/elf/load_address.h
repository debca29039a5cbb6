/* Works out where a program was loaded, from return addresses alone. */
#pragma once

#include "base/error.h"
#include "layout/record.h"

/* Describes the file as a module. Its range is left empty unless there is just one place at which every address that
 * falls into it follows a call, and chance cannot explain that. The addresses are put in order. */
Error *elf_place_program(const char *path, Address *addresses, size_t count, RecordModule *module);
