/* Finds where a function's indirect jumps lead, by following the values of registers through its code. */
#pragma once

#include "code/body.h"

typedef struct {
    size_t step; /* of the jump */
    Address address;
    bool is_checked;     /* the code compares the index with this very length; otherwise the length is inferred */
    AddressList targets; /* by index; 0 for one that the compiler knew cannot occur */
} JumpTable;

typedef VECTOR(JumpTable) JumpTables;

/* `dead_ends` has a flag for each step: it is a call that never returns. */
JumpTables jump_tables_find(const Scene *scene, const Body *body, const bool *dead_ends);
void jump_tables_deinit(JumpTables *tables);

/* NULL if that step has none. */
const JumpTable *jump_table_of(const JumpTables *tables, size_t step);
