#include "symbols/elf/symbol_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/spelling.h"

/* A range's value is its rank, and below that a flag for a resolver and the place of its name. */
enum { RESOLVER_SHIFT = 32, RANK_SHIFT, RANK_LOCAL = 1 };

/* Of several names for one function, the public one is the one that people know. */
static uint64_t rank_of(const GElf_Sym *symbol, const char *name)
{
    uint64_t underscores = 0;
    while (underscores < 4 && name[underscores] == '_')
        underscores++;
    return 2 * underscores + (GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? RANK_LOCAL : 0);
}

static bool read_table(SymbolTable *table, const ElfFile *file, const char *section_name)
{
    Elf_Scn *section = elf_file_section(file, section_name);
    GElf_Shdr header;
    GElf_Ehdr file_header;
    Elf_Data *data = section && gelf_getshdr(section, &header) ? elf_getdata(section, NULL) : NULL;
    if (!data || !gelf_getehdr(file->elf, &file_header))
        return false;
    Address mode_bit = file_header.e_machine == EM_ARM; /* it marks Thumb code */
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT) || symbol.st_shndx == SHN_UNDEF)
            continue;
        const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
        if (!name || !*name)
            continue;
        Address start = symbol.st_value & ~(type == STT_OBJECT ? 0 : mode_bit);
        range_index_add(type == STT_OBJECT ? &table->variables : &table->ranges, start, start + symbol.st_size,
                        rank_of(&symbol, name) << RANK_SHIFT | (uint64_t)(type == STT_GNU_IFUNC) << RESOLVER_SHIFT |
                            table->names.count);
        *VECTOR_ADD(&table->names) = name;
    }
    return true;
}

static bool read_stripped(SymbolTable *table, const ElfFile *file)
{
    if (!read_table(table, file, ".dynsym") && !elf_file_section(file, ".gnu_debugdata"))
        return false;
    table->complete = elf_file_open_embedded(&table->embedded, file) && read_table(table, &table->embedded, ".symtab");
    return true;
}

static void load(SymbolTable *table)
{
    if (table->loaded)
        return;
    table->loaded = true;
    table->complete = read_table(table, table->debug, ".symtab") || read_table(table, table->binary, ".symtab");
    if (!table->complete && !read_stripped(table, table->binary))
        read_stripped(table, table->debug);
    range_index_sort(&table->ranges);
}

void symbol_table_deinit(SymbolTable *table)
{
    free(table->ranges.items);
    free(table->variables.items);
    free(table->names.items);
    index_deinit(&table->exported_functions);
    elf_file_close(&table->embedded);
}

bool symbol_table_is_complete(SymbolTable *table)
{
    load(table);
    return table->complete;
}

static const char *name_at(const SymbolTable *table, const RangeIndex *index, Address address, Range *range)
{
    const IndexedRange *found = range_index_find(index, address);
    *range = found ? (Range){found->start, found->end} : (Range){0};
    return found ? table->names.items[(uint32_t)found->value] : NULL;
}

const char *symbol_table_find_function(SymbolTable *table, Address address, Range *range)
{
    load(table);
    return name_at(table, &table->ranges, address, range);
}

const char *symbol_table_find(SymbolTable *table, Address address)
{
    return symbol_table_find_function(table, address, &(Range){0});
}

const char *symbol_table_find_variable(SymbolTable *table, Address address, Range *range)
{
    load(table);
    if (table->variables.count > 0 && !table->variables.items[0].reach) /* few ask, so they are sorted late */
        range_index_sort(&table->variables);
    return name_at(table, &table->variables, address, range);
}

/* Only a symbol that holds the last part of the name is worth demangling. */
static bool is_named(const char *symbol, const char *name, bool demangles)
{
    const char *version = text_after(symbol, name), *last = strrchr(name, ':') ? strrchr(name, ':') + 1 : name;
    if ((version && (!*version || *version == '@')) || !demangles || !is_mangled(symbol) || !strstr(symbol, last))
        return version && (!*version || *version == '@');
    AUTO_FREE char *readable = demangle(symbol), *bare = bare_function_name(readable);
    return text_equal(bare, name) && !strstr(symbol, ".cold");
}

/* Returns how many different addresses have the name. */
static size_t count_named(const SymbolTable *table, const RangeIndex *index, const char *name, bool demangles,
                          uint64_t local, Address *address)
{
    size_t count = 0;
    VECTOR_EACH (range, index) {
        if ((range->value >> RANK_SHIFT & RANK_LOCAL) == local &&
            is_named(table->names.items[(uint32_t)range->value], name, demangles)) {
            count += count == 0 || range->start != *address;
            *address = range->start;
        }
    }
    return count;
}

static bool find_named(SymbolTable *table, const RangeIndex *index, const char *name, bool demangles, Address *address)
{
    load(table);
    size_t exported = count_named(table, index, name, demangles, 0, address);
    return (exported ? exported : count_named(table, index, name, demangles, RANK_LOCAL, address)) == 1;
}

bool symbol_table_find_name(SymbolTable *table, const char *name, Address *address)
{
    return find_named(table, &table->ranges, name, false, address);
}

bool symbol_table_find_any(SymbolTable *table, const char *name, Address *address)
{
    return find_named(table, &table->variables, name, true, address) ||
           find_named(table, &table->ranges, name, true, address);
}

/* gcc calls its copies "parse.isra.0" and the like. A part or a cold end is not entered as the function is. */
static bool is_copy_of(const char *symbol, const char *name)
{
    const char *suffix = text_after(symbol, name);
    return suffix && *suffix == '.' && !strstr(suffix, ".cold") && !strstr(suffix, ".part");
}

static bool has_signature(const char *symbol, const char *name)
{
    AUTO_FREE char *readable =
        is_mangled(symbol) && strchr(name, '(') && !strstr(symbol, ".cold") ? demangle(symbol) : NULL;
    return readable && spelling_hash(0, readable) == spelling_hash(0, name);
}

/* Such as "[abi:cxx11]", which nobody writes. */
static void drop_tags(char *name)
{
    for (char *tag, *end; (tag = strstr(name, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
}

/* With or without template arguments. A symbol holds neither the "~" of a destructor nor the sign of an operator. */
static bool has_bare_name(const char *symbol, const char *name)
{
    if (!is_mangled(symbol) || text_after(symbol, "_ZT") || text_after(symbol, "_ZG")) /* thunks and the like */
        return false;
    const char *last = spelling_last_part(name), *word = last + (*last == '~');
    if ((!text_after(word, "operator") && !memmem(symbol, strlen(symbol), word, spelling_word_length(word))) ||
        strstr(symbol, ".cold") || strstr(symbol, ".part"))
        return false;
    AUTO_FREE char *readable = demangle(symbol);
    drop_tags(readable);
    AUTO_FREE char *bare = bare_function_name(readable), *clean = clean_function_name(readable);
    return text_equal(clean, name) || spelling_hash(0, bare) == spelling_hash(0, name);
}

bool symbol_names_function(const char *symbol, const char *name)
{
    return is_named(symbol, name, false) || is_copy_of(symbol, name) || has_bare_name(symbol, name) ||
           has_signature(symbol, name);
}

void symbol_table_each_function(SymbolTable *table, const char *name, FunctionVisitor *visit, void *context)
{
    load(table);
    VECTOR_EACH (range, &table->ranges) {
        const char *symbol = table->names.items[(uint32_t)range->value];
        if (symbol_names_function(symbol, name))
            visit(context, &(FunctionSymbol){symbol, {range->start, range->end}, range->value >> RESOLVER_SHIFT & 1});
    }
}

bool symbol_table_find_export(const SymbolTable *table, const char *name, Address *address)
{
    CLEANUP(symbol_table_deinit) SymbolTable exports = {.loaded = true};
    read_table(&exports, table->binary, ".dynsym");
    return find_named(&exports, &exports.variables, name, false, address);
}

bool symbol_table_exports_function(SymbolTable *table, const char *name)
{
    if (table->exported_functions.count == 0) {
        CLEANUP(symbol_table_deinit) SymbolTable exports = {.loaded = true};
        read_table(&exports, table->binary, ".dynsym");
        VECTOR_EACH (range, &exports.ranges)
            index_intern(&table->exported_functions, hash_text(0, exports.names.items[(uint32_t)range->value]), 0);
    }
    return index_find(&table->exported_functions, hash_text(0, name)) != NOT_INDEXED;
}
