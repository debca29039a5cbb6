/* A value of the target, or one that was computed: its type, and where its bytes are. Memory is read only when the
 * bytes are asked for. */
#pragma once

#include "values/evaluator.h"

typedef enum { STORED_NOWHERE, STORED_IN_MEMORY, STORED_HERE } Storage;

typedef struct {
    Type *type;
    Storage storage;
    Lack lack;            /* why it is nowhere */
    Address address;      /* in memory */
    const uint8_t *bytes; /* here, with a Lack for each unless `lacks` is NULL */
    const uint8_t *lacks;
    size_t size;
    unsigned bit_offset; /* these two are of a bit field */
    unsigned bit_size;
    const char *register_name; /* of the one register that holds it, or NULL */
} Datum;

typedef unsigned __int128 Bits;

/* The name of a register by its DWARF number, or NULL. */
const char *register_name_of(unsigned number);

/* What to return after a failure. */
Datum datum_none(Evaluator *evaluator);

Datum datum_at(Type *type, Address address);
Datum datum_lacking(Type *type, Lack lack);

/* These copy the value. Bits are cut to the size of the type. */
Datum datum_of_bytes(Evaluator *evaluator, Type *type, const void *bytes, size_t size);
Datum datum_of_bits(Evaluator *evaluator, Type *type, Bits bits);
Datum datum_of_float(Evaluator *evaluator, Type *type, long double number);

Datum datum_of_variable(Evaluator *evaluator, const Activation *activation, EntryRef variable);

Datum datum_part(Datum whole, uint64_t offset, Type *type);

/* These do not fail the evaluator. Bits are for integers and pointers, and have their sign extended. */
Lack datum_read(const Evaluator *evaluator, Datum datum, void *out, size_t size);
Lack datum_read_bits(const Evaluator *evaluator, Datum datum, Bits *bits);
Lack datum_read_float(const Evaluator *evaluator, Datum datum, long double *number);

/* Says why the datum cannot be read: "optimized out", "cannot read 0x18". */
const char *datum_lack_text(Evaluator *evaluator, Datum datum, Lack lack);

/* These do, unless the value is not being evaluated. */
Bits datum_bits(Evaluator *evaluator, Datum datum);
long double datum_float(Evaluator *evaluator, Datum datum);
Address datum_address(Evaluator *evaluator, Datum datum);

/* Fails if it is not known. */
uint64_t size_of_type(Evaluator *evaluator, Type *type);

/* What a reference refers to; anything else is returned as it is. */
Datum datum_referent(Evaluator *evaluator, Datum datum);
