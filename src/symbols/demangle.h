/* Readable names for C++ and Rust symbols. */
#pragma once

#include "base/compiler.h"

bool is_mangled(const char *symbol);

/* A copy, demangled if it can be, and without the symbol's version. */
char *demangle(const char *symbol);

/* A copy of a function's name without its return type and parameters. */
char *bare_function_name(const char *name);
