#include "symbols/elf/dwarf/line_table.h"

#include <dwarf.h>
#include <stdlib.h>

enum { COUNT_BITS = 32 }; /* a sequence's value is its first row, and below that the number of its rows */

typedef struct SourceFile {
    Value name;
    uint64_t folder;
    char *path; /* once it has been asked for */
} SourceFile;

typedef struct {
    Cursor code;
    Encoding encoding;
    uint8_t instruction_size;
    int line_base;
    uint8_t line_range;
    uint8_t opcode_base;
    Cursor operand_counts;
    LineRow row;
    size_t first_row; /* of the sequence at hand */
    bool starts_as_statement;
    bool is_statement;
    StatementVisitor *visit; /* or NULL */
    void *context;
} Program;

static void read_old_paths(LineTable *table, Cursor *header)
{
    *VECTOR_ADD(&table->folders) = unit_string(table->unit, table->unit->root.fields[FIELD_FOLDER]);
    for (const char *folder; *(folder = cursor_string(header));)
        *VECTOR_ADD(&table->folders) = folder;
    *VECTOR_ADD(&table->files) = (SourceFile){0}; /* they count from 1 */
    for (const char *name; *(name = cursor_string(header));) {
        *VECTOR_ADD(&table->files) = (SourceFile){{VALUE_TEXT, 0, (uintptr_t)name}, cursor_uleb128(header), NULL};
        cursor_uleb128(header); /* its time */
        cursor_uleb128(header); /* its size */
    }
}

static Cursor take_format(Cursor *header)
{
    unsigned numbers = 2U * cursor_byte(header);
    Cursor format = *header;
    while (numbers-- > 0)
        cursor_uleb128(header);
    format.end = header->at;
    return format;
}

static SourceFile read_path(Cursor *header, Cursor format, Encoding encoding)
{
    SourceFile file = {0};
    size_t before = cursor_left(header);
    while (cursor_left(&format) > 0) {
        uint64_t content = cursor_uleb128(&format);
        Value value = form_read(header, cursor_uleb128(&format), encoding);
        if (content == DW_LNCT_path)
            file.name = value;
        else if (content == DW_LNCT_directory_index)
            file.folder = value.number;
    }
    if (cursor_left(header) == before)
        cursor_fail(header);
    return file;
}

static void read_paths(LineTable *table, Cursor *header, Encoding encoding)
{
    Cursor format = take_format(header);
    for (uint64_t count = cursor_uleb128(header); count > 0 && !header->failed; count--)
        *VECTOR_ADD(&table->folders) = unit_string(table->unit, read_path(header, format, encoding).name);
    format = take_format(header);
    for (uint64_t count = cursor_uleb128(header); count > 0 && !header->failed; count--)
        *VECTOR_ADD(&table->files) = read_path(header, format, encoding);
}

static bool read_header(LineTable *table, Program *program)
{
    uint64_t version = cursor_unsigned(&program->code, 2);
    if (version >= 5)
        cursor_take(&program->code, 2); /* the sizes of addresses and segments */
    Cursor header = cursor_take(&program->code, cursor_unsigned(&program->code, program->encoding.offset_size));
    program->instruction_size = cursor_byte(&header);
    bool is_wide = version >= 4 && cursor_byte(&header) > 1; /* several operations in an instruction */
    program->is_statement = program->starts_as_statement = cursor_byte(&header);
    program->line_base = (int)cursor_signed(&header, 1);
    program->line_range = cursor_byte(&header);
    program->opcode_base = cursor_byte(&header);
    program->operand_counts = cursor_take(&header, program->opcode_base - 1U);
    if (version < 2 || version > 5 || is_wide || program->line_range == 0)
        return false;
    if (version < 5)
        read_old_paths(table, &header);
    else
        read_paths(table, &header, program->encoding);
    if (header.failed)
        table->files.count = 0;
    return !header.failed;
}

/* Of several rows at one address, only the last covers any code. */
ALWAYS_INLINE void add_row(LineTable *table, Program *program)
{
    size_t count = table->rows.count;
    if (count > program->first_row && table->rows.items[count - 1].address == program->row.address)
        table->rows.items[count - 1] = program->row;
    else
        *VECTOR_ADD(&table->rows) = program->row;
    if (unlikely(program->visit) && program->is_statement &&
        range_holds(table->unit->file->code, table->rows.items[program->first_row].address))
        program->visit(program->context, table, &program->row);
}

static void end_sequence(LineTable *table, Program *program)
{
    size_t first = program->first_row, count = table->rows.count - first;
    if (count > 0 && range_holds(table->unit->file->code, table->rows.items[first].address))
        range_index_add(&table->sequences, table->rows.items[first].address, program->row.address,
                        first << COUNT_BITS | count);
    else
        table->rows.count = first;
    program->first_row = table->rows.count;
    program->row = (LineRow){.file = 1, .line = 1};
    program->is_statement = program->starts_as_statement;
}

static void run_extended(LineTable *table, Program *program)
{
    Cursor operation = cursor_take(&program->code, cursor_uleb128(&program->code));
    uint8_t opcode = cursor_byte(&operation);
    if (opcode == DW_LNE_end_sequence)
        end_sequence(table, program);
    else if (opcode == DW_LNE_set_address)
        program->row.address = cursor_unsigned(&operation, (unsigned)min_u64(cursor_left(&operation), 8));
}

static void run_standard(LineTable *table, Program *program, uint8_t opcode)
{
    Cursor *code = &program->code;
    LineRow *row = &program->row;
    switch (opcode) {
    case DW_LNS_copy:
        add_row(table, program);
        break;
    case DW_LNS_advance_pc:
        row->address += cursor_uleb128(code) * program->instruction_size;
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)cursor_sleb128(code);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)cursor_uleb128(code);
        break;
    case DW_LNS_negate_stmt:
        program->is_statement = !program->is_statement;
        break;
    case DW_LNS_const_add_pc:
        row->address += (Address)((UINT8_MAX - program->opcode_base) / program->line_range) * program->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_unsigned(code, 2);
        break;
    default:
        for (unsigned count = program->operand_counts.at[opcode - 1]; count > 0; count--)
            cursor_uleb128(code);
    }
}

static void run(LineTable *table, Program *program)
{
    while (cursor_left(&program->code) > 0) {
        uint8_t opcode = *program->code.at++;
        if (opcode >= program->opcode_base) {
            unsigned step = opcode - program->opcode_base;
            program->row.address += (Address)(step / program->line_range) * program->instruction_size;
            program->row.line += (uint32_t)program->line_base + step % program->line_range;
            add_row(table, program);
        } else if (opcode == 0) {
            run_extended(table, program);
        } else {
            run_standard(table, program, opcode);
        }
    }
}

bool line_table_init(LineTable *table, Unit *unit)
{
    return line_table_init_visiting(table, unit, NULL, NULL);
}

bool line_table_init_visiting(LineTable *table, Unit *unit, StatementVisitor *visit, void *context)
{
    *table = (LineTable){.unit = unit};
    Value offset = unit->root.fields[FIELD_LINES];
    if (offset.kind != VALUE_NUMBER)
        return true;
    Program program = {
        .encoding = unit->entries.encoding, .row = {.file = 1, .line = 1}, .visit = visit, .context = context};
    program.code = read_contribution(&unit->file->sections[DEBUG_LINE], &offset.number, &program.encoding.offset_size);
    if (!read_header(table, &program))
        return false;
    run(table, &program);
    range_index_sort(&table->sequences);
    return !program.code.failed;
}

void line_table_deinit(LineTable *table)
{
    VECTOR_EACH (file, &table->files)
        free(file->path);
    free(table->folders.items);
    free(table->files.items);
    free(table->rows.items);
    free(table->sequences.items);
}

const LineRow *line_table_find(const LineTable *table, Address address)
{
    const IndexedRange *sequence = range_index_find(&table->sequences, address);
    if (!sequence)
        return NULL;
    const LineRow *row = &table->rows.items[sequence->value >> COUNT_BITS];
    for (size_t count = (uint32_t)sequence->value; count > 1; count -= count / 2)
        if (row[count / 2].address <= address)
            row += count / 2;
    return row;
}

static char *path_from(const char *folder, const char *path)
{
    return path[0] == '/' || !folder || !*folder ? copy_text(path) : format_text("%s/%s", folder, path);
}

/* Folder 0 is the one that the compiler ran in, and the others start from it. */
const char *line_table_path(LineTable *table, uint64_t number)
{
    if (number >= table->files.count)
        return NULL;
    SourceFile *file = &table->files.items[number];
    const char *name = file->path ? NULL : unit_string(table->unit, file->name);
    if (name && file->folder < table->folders.count && (file->folder == 0 || table->folders.items[file->folder])) {
        AUTO_FREE char *within = path_from(file->folder ? table->folders.items[file->folder] : NULL, name);
        file->path = path_from(table->folders.items[0], within);
    }
    return file->path;
}
