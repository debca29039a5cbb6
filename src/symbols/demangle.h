/* Readable names for C++ and Rust symbols. */
#pragma once

#include "model/frame.h"

bool is_mangled(const char *symbol);

/* A copy of the symbol, demangled if it can be, and without its version. */
char *demangle(const char *symbol);

/* Gives the frame its function, demangled if it can be. `symbol` may be NULL. */
void name_frame(Frame *frame, const char *symbol);

/* A copy of a function's name without its return type and parameters. */
char *bare_function_name(const char *name);

/* The same, and without template arguments. */
char *clean_function_name(const char *name);
