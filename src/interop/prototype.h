/* What DWARF says of a native function's arguments and result. */
#pragma once

#include "interop/passing.h"
#include "symbols/image.h"

typedef struct {
    Passing passing;
    char *text;        /* "int add(int a, int b)"; NULL if it is not known */
    const char *doubt; /* static: why it is not known, or why a mismatch with it would prove nothing; or NULL */
} Prototype;

/* Of the function that is exported as `name`, and starts at this address of the module's file. */
Prototype prototype_read(Image *image, Address address, const char *name);
void prototype_deinit(Prototype *prototype);
