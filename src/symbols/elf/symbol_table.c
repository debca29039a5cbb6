#include "symbols/elf/symbol_table.h"

#include <stdlib.h>
#include <string.h>

enum { RANK_SHIFT = 32 };

/* Of several names for one function, the public one is the one that people know. */
static uint64_t rank_of(const GElf_Sym *symbol, const char *name)
{
    return 2 * min_u64(strspn(name, "_"), 4) + (GELF_ST_BIND(symbol->st_info) == STB_LOCAL);
}

static bool read_table(SymbolTable *table, const ElfFile *file, const char *section_name)
{
    Elf_Scn *section = elf_file_section(file, section_name);
    GElf_Shdr header;
    Elf_Data *data = section && gelf_getshdr(section, &header) ? elf_getdata(section, NULL) : NULL;
    if (!data)
        return false;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF || !name || !*name)
            continue;
        range_index_add(&table->ranges, symbol.st_value, symbol.st_value + symbol.st_size,
                        rank_of(&symbol, name) << RANK_SHIFT | table->names.count);
        *VECTOR_ADD(&table->names) = name;
    }
    return true;
}

void symbol_table_init(SymbolTable *table, const ElfFile *binary, const ElfFile *debug)
{
    *table = (SymbolTable){0};
    table->complete = read_table(table, debug, ".symtab") || read_table(table, binary, ".symtab");
    if (!table->complete && !read_table(table, binary, ".dynsym"))
        read_table(table, debug, ".dynsym");
    range_index_sort(&table->ranges);
}

void symbol_table_deinit(SymbolTable *table)
{
    free(table->ranges.items);
    free(table->names.items);
}

const char *symbol_table_find(const SymbolTable *table, Address address)
{
    const IndexedRange *range = range_index_find(&table->ranges, address);
    return range ? table->names.items[(uint32_t)range->value] : NULL;
}
