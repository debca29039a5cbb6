#include "symbols/ecma/il.h"

#include <stdio.h>

#include "symbols/ecma/pe.h"
#include "symbols/ecma/signature.h"

enum { FORMAT_MASK = 3, FORMAT_TINY = 2, FORMAT_FAT = 3, MORE_SECTIONS = 8, TINY_STACK = 8 };
enum { SECTION_CLAUSES = 1, SECTION_FAT = 0x40, SECTION_HEADER_BYTES = 4 };
enum { CLAUSE_CATCH, CLAUSE_FILTER, CLAUSE_FINALLY, CLAUSE_FAULT = 4 };
enum { TWO_BYTES = 0xfe, SECOND_PAGE = 0x100, LITERAL_TABLE = 0x70, MAX_LITERAL = 200 };

typedef enum { NONE, U1, U2, I1, I4, I8, R4, R8, NEAR, FAR, TOKEN, SWITCH } Operand;

static const uint8_t operand_sizes[] = {[U1] = 1, [U2] = 2,   [I1] = 1,  [I4] = 4,    [I8] = 8,    [R4] = 4,
                                        [R8] = 8, [NEAR] = 1, [FAR] = 4, [TOKEN] = 4, [SWITCH] = 4};

/* clang-format off */
static const struct {
    const char *name;
    Operand operand;
} opcodes[] = {
    {"nop", NONE}, {"break", NONE}, {"ldarg.0", NONE}, {"ldarg.1", NONE}, {"ldarg.2", NONE}, {"ldarg.3", NONE},
    {"ldloc.0", NONE}, {"ldloc.1", NONE}, {"ldloc.2", NONE}, {"ldloc.3", NONE}, {"stloc.0", NONE}, {"stloc.1", NONE},
    {"stloc.2", NONE}, {"stloc.3", NONE}, {"ldarg.s", U1}, {"ldarga.s", U1}, {"starg.s", U1}, {"ldloc.s", U1},
    {"ldloca.s", U1}, {"stloc.s", U1}, {"ldnull", NONE}, {"ldc.i4.m1", NONE}, {"ldc.i4.0", NONE}, {"ldc.i4.1", NONE},
    {"ldc.i4.2", NONE}, {"ldc.i4.3", NONE}, {"ldc.i4.4", NONE}, {"ldc.i4.5", NONE}, {"ldc.i4.6", NONE},
    {"ldc.i4.7", NONE}, {"ldc.i4.8", NONE}, {"ldc.i4.s", I1}, {"ldc.i4", I4}, {"ldc.i8", I8}, {"ldc.r4", R4},
    {"ldc.r8", R8},
    [0x25] = {"dup", NONE}, {"pop", NONE}, {"jmp", TOKEN}, {"call", TOKEN}, {"calli", TOKEN}, {"ret", NONE},
    {"br.s", NEAR}, {"brfalse.s", NEAR}, {"brtrue.s", NEAR}, {"beq.s", NEAR}, {"bge.s", NEAR}, {"bgt.s", NEAR},
    {"ble.s", NEAR}, {"blt.s", NEAR}, {"bne.un.s", NEAR}, {"bge.un.s", NEAR}, {"bgt.un.s", NEAR}, {"ble.un.s", NEAR},
    {"blt.un.s", NEAR}, {"br", FAR}, {"brfalse", FAR}, {"brtrue", FAR}, {"beq", FAR}, {"bge", FAR}, {"bgt", FAR},
    {"ble", FAR}, {"blt", FAR}, {"bne.un", FAR}, {"bge.un", FAR}, {"bgt.un", FAR}, {"ble.un", FAR}, {"blt.un", FAR},
    {"switch", SWITCH}, {"ldind.i1", NONE}, {"ldind.u1", NONE}, {"ldind.i2", NONE}, {"ldind.u2", NONE},
    {"ldind.i4", NONE}, {"ldind.u4", NONE}, {"ldind.i8", NONE}, {"ldind.i", NONE}, {"ldind.r4", NONE},
    {"ldind.r8", NONE}, {"ldind.ref", NONE}, {"stind.ref", NONE}, {"stind.i1", NONE}, {"stind.i2", NONE},
    {"stind.i4", NONE}, {"stind.i8", NONE}, {"stind.r4", NONE}, {"stind.r8", NONE}, {"add", NONE}, {"sub", NONE},
    {"mul", NONE}, {"div", NONE}, {"div.un", NONE}, {"rem", NONE}, {"rem.un", NONE}, {"and", NONE}, {"or", NONE},
    {"xor", NONE}, {"shl", NONE}, {"shr", NONE}, {"shr.un", NONE}, {"neg", NONE}, {"not", NONE}, {"conv.i1", NONE},
    {"conv.i2", NONE}, {"conv.i4", NONE}, {"conv.i8", NONE}, {"conv.r4", NONE}, {"conv.r8", NONE}, {"conv.u4", NONE},
    {"conv.u8", NONE}, {"callvirt", TOKEN}, {"cpobj", TOKEN}, {"ldobj", TOKEN}, {"ldstr", TOKEN}, {"newobj", TOKEN},
    {"castclass", TOKEN}, {"isinst", TOKEN}, {"conv.r.un", NONE},
    [0x79] = {"unbox", TOKEN}, {"throw", NONE}, {"ldfld", TOKEN}, {"ldflda", TOKEN}, {"stfld", TOKEN},
    {"ldsfld", TOKEN}, {"ldsflda", TOKEN}, {"stsfld", TOKEN}, {"stobj", TOKEN}, {"conv.ovf.i1.un", NONE},
    {"conv.ovf.i2.un", NONE}, {"conv.ovf.i4.un", NONE}, {"conv.ovf.i8.un", NONE}, {"conv.ovf.u1.un", NONE},
    {"conv.ovf.u2.un", NONE}, {"conv.ovf.u4.un", NONE}, {"conv.ovf.u8.un", NONE}, {"conv.ovf.i.un", NONE},
    {"conv.ovf.u.un", NONE}, {"box", TOKEN}, {"newarr", TOKEN}, {"ldlen", NONE}, {"ldelema", TOKEN},
    {"ldelem.i1", NONE}, {"ldelem.u1", NONE}, {"ldelem.i2", NONE}, {"ldelem.u2", NONE}, {"ldelem.i4", NONE},
    {"ldelem.u4", NONE}, {"ldelem.i8", NONE}, {"ldelem.i", NONE}, {"ldelem.r4", NONE}, {"ldelem.r8", NONE},
    {"ldelem.ref", NONE}, {"stelem.i", NONE}, {"stelem.i1", NONE}, {"stelem.i2", NONE}, {"stelem.i4", NONE},
    {"stelem.i8", NONE}, {"stelem.r4", NONE}, {"stelem.r8", NONE}, {"stelem.ref", NONE}, {"ldelem", TOKEN},
    {"stelem", TOKEN}, {"unbox.any", TOKEN},
    [0xb3] = {"conv.ovf.i1", NONE}, {"conv.ovf.u1", NONE}, {"conv.ovf.i2", NONE}, {"conv.ovf.u2", NONE},
    {"conv.ovf.i4", NONE}, {"conv.ovf.u4", NONE}, {"conv.ovf.i8", NONE}, {"conv.ovf.u8", NONE},
    [0xc2] = {"refanyval", TOKEN}, {"ckfinite", NONE},
    [0xc6] = {"mkrefany", TOKEN},
    [0xd0] = {"ldtoken", TOKEN}, {"conv.u2", NONE}, {"conv.u1", NONE}, {"conv.i", NONE}, {"conv.ovf.i", NONE},
    {"conv.ovf.u", NONE}, {"add.ovf", NONE}, {"add.ovf.un", NONE}, {"mul.ovf", NONE}, {"mul.ovf.un", NONE},
    {"sub.ovf", NONE}, {"sub.ovf.un", NONE}, {"endfinally", NONE}, {"leave", FAR}, {"leave.s", NEAR}, {"stind.i", NONE},
    {"conv.u", NONE},
    [0x100] = {"arglist", NONE}, {"ceq", NONE}, {"cgt", NONE}, {"cgt.un", NONE}, {"clt", NONE}, {"clt.un", NONE},
    {"ldftn", TOKEN}, {"ldvirtftn", TOKEN},
    [0x109] = {"ldarg", U2}, {"ldarga", U2}, {"starg", U2}, {"ldloc", U2}, {"ldloca", U2}, {"stloc", U2},
    {"localloc", NONE},
    [0x111] = {"endfilter", NONE}, {"unaligned.", U1}, {"volatile.", NONE}, {"tail.", NONE}, {"initobj", TOKEN},
    {"constrained.", TOKEN}, {"cpblk", NONE}, {"initblk", NONE}, {"no.", U1}, {"rethrow", NONE},
    [0x11c] = {"sizeof", TOKEN}, {"refanytype", NONE}, {"readonly.", NONE},
};
/* clang-format on */

uint32_t il_code_size(Cursor bytes)
{
    uint8_t first = cursor_byte(&bytes);
    if ((first & FORMAT_MASK) == FORMAT_TINY)
        return first >> 2;
    cursor_take(&bytes, 3); /* more flags, and the depth of its stack */
    return (first & FORMAT_MASK) == FORMAT_FAT ? (uint32_t)cursor_unsigned(&bytes, 4) : 0;
}

/* Compilers write one section at most. */
static bool read_clauses(Cursor section, IlBody *body)
{
    uint8_t kind = cursor_byte(&section);
    body->has_fat_clauses = kind & SECTION_FAT;
    uint64_t size = cursor_unsigned(&section, 3) & (body->has_fat_clauses ? UINT32_MAX : UINT8_MAX);
    body->clauses = cursor_take(&section, kind & SECTION_CLAUSES && size ? size - SECTION_HEADER_BYTES : 0);
    return !section.failed;
}

bool il_read_body(Cursor bytes, IlBody *body)
{
    Cursor header = bytes;
    uint64_t size = il_code_size(bytes), flags = cursor_byte(&header), start = 1;
    *body = (IlBody){.max_stack = TINY_STACK};
    bool is_fat = (flags & FORMAT_MASK) == FORMAT_FAT;
    if (is_fat) {
        start = (uint64_t)(cursor_byte(&header) >> 4) * 4;
        body->max_stack = (uint32_t)cursor_unsigned(&header, 2);
        cursor_take(&header, 4); /* the size */
        body->locals = (Token)cursor_unsigned(&header, 4);
    }
    body->code = cursor_slice(bytes, start, size);
    return size > 0 && !header.failed && !body->code.failed &&
           (!is_fat || !(flags & MORE_SECTIONS) || read_clauses(cursor_from(bytes, (start + size + 3) / 4 * 4), body));
}

bool il_next_clause(IlBody *body, IlClause *clause)
{
    Cursor *row = &body->clauses;
    unsigned wide = body->has_fat_clauses ? 4 : 2, narrow = body->has_fat_clauses ? 4 : 1;
    if (!row->at)
        return false;
    uint64_t kind = cursor_unsigned(row, wide);
    clause->protected.start = cursor_unsigned(row, wide);
    clause->protected.end = clause->protected.start + cursor_unsigned(row, narrow);
    clause->handler.start = cursor_unsigned(row, wide);
    clause->handler.end = clause->handler.start + cursor_unsigned(row, narrow);
    uint32_t last = (uint32_t)cursor_unsigned(row, 4);
    clause->kind = kind & CLAUSE_FILTER    ? "filter"
                   : kind & CLAUSE_FINALLY ? "finally"
                   : kind & CLAUSE_FAULT   ? "fault"
                                           : "catch";
    clause->type = kind == CLAUSE_CATCH ? last : 0;
    clause->filter = kind & CLAUSE_FILTER ? last : 0;
    return !row->failed;
}

/* In C#'s notation, and all in ASCII. */
static void write_literal(Writer *out, Metadata *metadata, uint32_t offset)
{
    Cursor heap = cursor_from(metadata->literals, offset), text = cursor_take(&heap, cursor_compressed(&heap));
    metadata->failed |= heap.failed;
    writer_char(out, '"');
    for (size_t count = 0; cursor_left(&text) >= 2 && count < MAX_LITERAL; count++) {
        unsigned unit = (unsigned)cursor_unsigned(&text, 2);
        if (unit < ' ' || unit >= 0x7f)
            writer_format(out, "\\u%04x", unit);
        else
            writer_format(out, "%s%c", unit == '"' || unit == '\\' ? "\\" : "", (char)unit);
    }
    writer_text(out, cursor_left(&text) >= 2 ? "\"..." : "\"");
}

Cursor il_literal_at(const IlBody *body, uint32_t offset, const Metadata *metadata)
{
    Cursor code = cursor_from(body->code, offset);
    bool loads = cursor_byte(&code) == IL_LOAD_STRING;
    Cursor heap = cursor_from(metadata->literals, token_row((Token)cursor_unsigned(&code, sizeof(Token))));
    if (!loads || code.failed)
        cursor_fail(&heap);
    return cursor_take(&heap, cursor_compressed(&heap));
}

void il_write_token(Writer *out, Metadata *metadata, Token token, Token method)
{
    size_t start = out->length;
    if (metadata) {
        metadata_begin(metadata);
        if (token >> 24 == LITERAL_TABLE)
            write_literal(out, metadata, token_row(token));
        else if (metadata_has(metadata, token))
            write_token(out, metadata, token, method);
        else
            metadata->failed = true;
    }
    if (!metadata || metadata->failed) {
        writer_truncate(out, start);
        writer_format(out, "0x%08x", token);
    }
}

static void write_real(Writer *out, uint64_t bits, Operand operand)
{
    union {
        uint64_t bits;
        float single;
        double whole;
    } number = {bits};
    char text[32];
    snprintf(text, sizeof text, operand == R4 ? "%.9g" : "%.17g", operand == R4 ? (double)number.single : number.whole);
    writer_text(out, text);
}

static void write_target(Writer *out, const IlBody *body, const Cursor *after, int64_t distance)
{
    writer_format(out, "IL_%04x", (uint32_t)(after->at - body->code.at + distance));
}

static void write_switch(Writer *out, const IlBody *body, Cursor *code, uint64_t count)
{
    Cursor targets = cursor_take(code, 4 * count);
    writer_char(out, '(');
    while (cursor_left(&targets) > 0) {
        write_target(out, body, code, cursor_signed(&targets, 4));
        writer_text(out, cursor_left(&targets) > 0 ? ", " : "");
    }
    writer_char(out, ')');
}

uint32_t il_write_instruction(Writer *out, const IlBody *body, uint32_t offset, Metadata *metadata, Token method)
{
    Cursor code = cursor_from(body->code, offset);
    unsigned opcode = cursor_byte(&code);
    opcode = opcode == TWO_BYTES ? SECOND_PAGE + (unsigned)cursor_byte(&code) : opcode;
    if (opcode >= COUNT_OF(opcodes) || !opcodes[opcode].name)
        return 0;
    Operand operand = opcodes[opcode].operand;
    uint64_t bits = cursor_unsigned(&code, operand_sizes[operand]);
    int64_t number = sign_extend(bits, 8U * operand_sizes[operand]);
    writer_format(out, "%s%s", opcodes[opcode].name, operand == NONE ? "" : " ");
    if (operand == TOKEN)
        il_write_token(out, metadata, (Token)bits, method);
    else if (operand == SWITCH)
        write_switch(out, body, &code, bits);
    else if (operand == NEAR || operand == FAR)
        write_target(out, body, &code, number);
    else if (operand == R4 || operand == R8)
        write_real(out, bits, operand);
    else if (operand != NONE)
        writer_format(out, "%ld", operand == U1 || operand == U2 ? (int64_t)bits : number);
    return code.failed ? 0 : (uint32_t)(code.at - body->code.at);
}
