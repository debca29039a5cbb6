/* The body of a method: its instructions and exception clauses (ECMA-335, II.25.4 and III). It borrows their bytes. */
#pragma once

#include "base/writer.h"
#include "symbols/ecma/metadata.h"

enum { IL_HEADER_BYTES = 12 };
enum { IL_CALL = 0x28, IL_CALL_VIRTUAL = 0x6f, IL_LOAD_STRING = 0x72, IL_LOAD_FIELD = 0x7b, IL_LOAD_STATIC = 0x7e };

typedef struct {
    Cursor code;
    uint32_t max_stack;
    Token locals;
    Cursor clauses;
    bool has_fat_clauses;
} IlBody;

/* From the header alone; 0 if that is none. */
uint32_t il_code_size(Cursor bytes);

/* `bytes` may go on after the body. False if it is damaged or cut short. */
bool il_read_body(Cursor bytes, IlBody *body);

/* Writes the instruction at `offset`, and returns where the next is; or 0 if there is no whole instruction. Tokens stay
 * numbers if `metadata` is NULL. `method` is the one whose body this is. */
uint32_t il_write_instruction(Writer *out, const IlBody *body, uint32_t offset, Metadata *metadata, Token method);

/* The UTF-16 text that the instruction at `offset` loads. The cursor has failed unless that is ldstr. */
Cursor il_literal_at(const IlBody *body, uint32_t offset, const Metadata *metadata);

/* As write_token, but for strings too, and the number stands in for what cannot be named. */
void il_write_token(Writer *out, Metadata *metadata, Token token, Token method);

typedef struct {
    const char *kind; /* static: "catch", "filter", "finally" or "fault" */
    Range protected;
    Range handler;
    Token type;      /* that is caught */
    uint32_t filter; /* where one starts */
} IlClause;

/* Steps the body's `clauses`. False at their end. */
bool il_next_clause(IlBody *body, IlClause *clause);
