/* A function as a symbol table has it. */
#pragma once

#include "base/compiler.h"

typedef struct {
    const char *symbol;
    Range range;      /* in the module's file */
    bool is_resolver; /* an IFUNC: it only chooses, at load time, the code that serves for the name */
} FunctionSymbol;

/* A function that has several symbols comes once for each that fits. */
typedef void FunctionVisitor(void *context, const FunctionSymbol *function);
