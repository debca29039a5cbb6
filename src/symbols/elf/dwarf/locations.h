/* Where a variable is, by DWARF's location expressions. What cannot be worked out exactly is said to be lacking. */
#pragma once

#include "symbols/elf/dwarf/entry.h"
#include "unwind/registers_x86_64.h"

typedef enum {
    LACK_NONE,
    LACK_OPTIMIZED_OUT,
    LACK_REGISTER,
    LACK_VECTOR_REGISTER,
    LACK_MEMORY,
    LACK_THREAD_STORAGE,
    LACK_THREAD_STORAGE_UNUSED,
    LACK_METHOD, /* the expression is damaged, or has an operation that is not known here */
} Lack;

const char *lack_text(Lack lack);

/* Of a variable within its module's thread-local segment. With -gsplit-dwarf, gcc gives its address in the file. */
typedef struct {
    uint64_t number;
    bool may_be_address;
} ThreadOffset;

/* The process, as expressions see it. */
typedef struct {
    bool (*read)(void *context, Address address, void *out, size_t size);
    Lack (*find_thread_local)(void *context, int module, ThreadOffset offset, Address *address);
    void *context;
} Machine;

/* A running function. For a global, only the first three members are set. */
typedef struct Activation {
    const Machine *machine;
    int module;
    Address bias;
    EntryRef function;   /* not an inlined call */
    Address instruction; /* in the module's file */
    Registers registers;
    Address top;                     /* DWARF's CFA, or 0 */
    const struct Activation *caller; /* or NULL */
} Activation;

typedef enum { PIECE_LACKING, PIECE_MEMORY, PIECE_REGISTER, PIECE_NUMBER, PIECE_BYTES } PieceKind;

typedef struct {
    PieceKind kind;
    Lack lack;
    uint64_t number; /* the address, the register's contents, or the value */
    unsigned register_number;
    Cursor bytes;
    uint64_t bits; /* 0: it is the whole variable */
    uint64_t skipped_bits;
} Piece;

typedef VECTOR(Piece) PieceList;

/* At least one piece, lowest first. The caller frees the items. */
PieceList location_of_variable(const Activation *activation, EntryRef variable);

/* What an expression computes. Unless `object` is NULL, that address is on the stack at first. */
Lack location_compute(const Activation *activation, Unit *unit, Cursor code, const Address *object, uint64_t *result);
