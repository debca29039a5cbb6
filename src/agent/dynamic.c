#include "agent/dynamic.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/system.h"
#include "base/text.h"
#include "layout/processor_x86_64.h"

enum { VERSION_HIDDEN = 0x8000 };

typedef struct {
    Elf64_Sym *symbols;
    const char *names;
    const uint32_t *gnu_hash;
    const uint32_t *old_hash;
    const uint16_t *versions;
} Tables;

/* The layout of DT_GNU_HASH. */
typedef struct {
    uint32_t bucket_count;
    uint32_t first_symbol;
    const uint32_t *buckets;
    const uint32_t *chain;
} GnuHash;

const LinkMap *dynamic_first(void)
{
    return _r_debug.r_map;
}

const LinkMap *dynamic_agent(void)
{
    const LinkMap *map = dynamic_first();
    while (map && map->l_ld != _DYNAMIC)
        map = map->l_next;
    return map;
}

static uint64_t entry_value(const LinkMap *map, int64_t tag)
{
    for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader relocates these entries in place, unless the section is read-only. */
static void *relocated(const LinkMap *map, Address address)
{
    return (void *)(address && address < map->l_addr ? address + map->l_addr : address);
}

static Tables tables_of(const LinkMap *map)
{
    Tables tables = {0};
    for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = relocated(map, entry->d_un.d_ptr);
        else if (entry->d_tag == DT_STRTAB)
            tables.names = relocated(map, entry->d_un.d_ptr);
        else if (entry->d_tag == DT_GNU_HASH)
            tables.gnu_hash = relocated(map, entry->d_un.d_ptr);
        else if (entry->d_tag == DT_HASH)
            tables.old_hash = relocated(map, entry->d_un.d_ptr);
        else if (entry->d_tag == DT_VERSYM)
            tables.versions = relocated(map, entry->d_un.d_ptr);
    }
    return tables.symbols && tables.names ? tables : (Tables){0};
}

static GnuHash gnu_hash_of(const uint32_t *words)
{
    const uint32_t *buckets = words + 4 + 2 * (size_t)words[2];
    return (GnuHash){words[0], words[1], buckets, buckets + words[0]};
}

static size_t symbol_count(const Tables *tables)
{
    if (!tables->gnu_hash)
        return tables->old_hash ? tables->old_hash[1] : 0;
    GnuHash table = gnu_hash_of(tables->gnu_hash);
    size_t last = 0;
    for (uint32_t i = 0; i < table.bucket_count; i++)
        last = max_u64(last, table.buckets[i]);
    while (last && !(table.chain[last - table.first_symbol] & 1))
        last++;
    return last + 1;
}

static bool is_default_definition(const Tables *tables, size_t index)
{
    return tables->symbols[index].st_shndx != SHN_UNDEF &&
           !(tables->versions && (tables->versions[index] & VERSION_HIDDEN));
}

static bool defines(const Tables *tables, size_t index, const char *name)
{
    return is_default_definition(tables, index) && text_equal(tables->names + tables->symbols[index].st_name, name);
}

const Elf64_Sym *dynamic_find(const LinkMap *map, const char *name)
{
    Tables tables = tables_of(map);
    if (!tables.gnu_hash) {
        for (size_t i = symbol_count(&tables); i-- > 0;)
            if (defines(&tables, i, name))
                return &tables.symbols[i];
        return NULL;
    }
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (uint8_t)*c;
    GnuHash table = gnu_hash_of(tables.gnu_hash);
    for (size_t i = table.bucket_count ? table.buckets[hash % table.bucket_count] : 0; i != 0; i++) {
        uint32_t link = table.chain[i - table.first_symbol];
        if ((link ^ hash) <= 1 && defines(&tables, i, name))
            return &tables.symbols[i];
        if (link & 1)
            break;
    }
    return NULL;
}

bool dynamic_holds(const LinkMap *map, const char *name, Address address)
{
    const Elf64_Sym *symbol = dynamic_find(map, name);
    return symbol && address - map->l_addr - symbol->st_value < symbol->st_size;
}

void *dynamic_address(const LinkMap *map, const Elf64_Sym *symbol)
{
    Address address = map->l_addr + symbol->st_value;
    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? ((void *(*)(void))address)() : (void *)address;
}

void *dynamic_search(const LinkMap *map, const char *name, const LinkMap **definer)
{
    for (; map; map = map->l_next) {
        const Elf64_Sym *symbol = dynamic_find(map, name);
        if (symbol && definer)
            *definer = map;
        if (symbol)
            return dynamic_address(map, symbol);
    }
    return NULL;
}

const char *dynamic_soname(const LinkMap *map)
{
    const char *names = tables_of(map).names;
    uint64_t offset = entry_value(map, DT_SONAME);
    return names && offset ? names + offset : NULL;
}

Exports dynamic_exports(const LinkMap *map)
{
    Tables tables = tables_of(map);
    return (Exports){tables.symbols, symbol_count(&tables), tables.names, entry_value(map, DT_STRSZ), map->l_addr};
}

const Elf64_Phdr *dynamic_segments(const LinkMap *map, size_t *count)
{
    if (map == dynamic_first()) {
        const Elf64_Phdr *segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
        *count = getauxval(AT_PHNUM);
        for (size_t i = 0; i < *count; i++) /* they may be the loader's, if it was run as a command */
            if (segments[i].p_type == PT_DYNAMIC && map->l_addr + segments[i].p_vaddr == (Address)map->l_ld)
                return segments;
    }
    *count = 0;
    struct dl_find_object found;
    if (_dl_find_object(map->l_ld, &found) != 0)
        return NULL;
    const Elf64_Ehdr *header = found.dlfo_map_start;
    if (!text_after((const char *)header->e_ident, ELFMAG) ||
        header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) > PAGE_BYTES)
        return NULL;
    *count = header->e_phnum;
    return (const Elf64_Phdr *)((const char *)header + header->e_phoff);
}

/* How the loader left the page, or -1. */
static int protection_at(const LinkMap *map, Address address)
{
    size_t count;
    const Elf64_Phdr *segments = dynamic_segments(map, &count);
    int protection = -1;
    for (size_t i = 0; i < count; i++) {
        Address start = map->l_addr + segments[i].p_vaddr, end = start + segments[i].p_memsz;
        if (segments[i].p_type == PT_GNU_RELRO && address >= align_down(start, PAGE_BYTES) &&
            address < align_down(end, PAGE_BYTES))
            return PROT_READ;
        if (segments[i].p_type == PT_LOAD && address >= start && address < end)
            protection = PROT_READ | (segments[i].p_flags & PF_W ? PROT_WRITE : 0) |
                         (segments[i].p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

static bool protect(const void *start, size_t size, int protection)
{
    Address first = align_down((Address)start, PAGE_BYTES);
    return protection >= 0 && SYSTEM_CALL(SYS_mprotect, first, (Address)start + size - first, protection) == 0;
}

void dynamic_redefine(const LinkMap *map, Substitute *substitute)
{
    Tables tables = tables_of(map);
    size_t count = symbol_count(&tables);
    int protection = protection_at(map, (Address)tables.symbols);
    if (count == 0 || !protect(tables.symbols, count * sizeof *tables.symbols, protection | PROT_WRITE))
        return;
    for (size_t i = 1; i < count; i++) {
        Elf64_Sym *symbol = &tables.symbols[i];
        Binding binding = {is_default_definition(&tables, i) ? tables.names + symbol->st_name : "", map,
                           map->l_addr + symbol->st_value};
        void *function = symbol->st_shndx != SHN_UNDEF ? substitute(&binding) : NULL;
        if (function) {
            symbol->st_value = (Address)function - map->l_addr;
            symbol->st_size = 0; /* it was the old function's */
        }
    }
    protect(tables.symbols, count * sizeof *tables.symbols, protection);
}

static void rebind_table(const LinkMap *map, int64_t table_tag, int64_t size_tag, const Range *bound_to,
                         Substitute *substitute)
{
    Tables tables = tables_of(map);
    const Elf64_Rela *relocations = relocated(map, entry_value(map, table_tag));
    size_t count = relocations && tables.symbols ? entry_value(map, size_tag) / sizeof *relocations : 0;
    Address open_page = 0; /* slots come in runs, so a page is made writable once */
    int protection = -1;
    for (size_t i = 0; i < count; i++) {
        uint32_t type = ELF64_R_TYPE(relocations[i].r_info);
        Address slot = map->l_addr + relocations[i].r_offset;
        if (!relocation_binds_word(type) || slot % sizeof slot != 0 ||
            (bound_to && !range_holds(*bound_to, *(const Address *)slot)))
            continue;
        const char *name = tables.names + tables.symbols[ELF64_R_SYM(relocations[i].r_info)].st_name;
        void *function = substitute(&(Binding){name, map, *(const Address *)slot});
        if (function && align_down(slot, PAGE_BYTES) != open_page) {
            protect((void *)open_page, PAGE_BYTES, protection);
            open_page = align_down(slot, PAGE_BYTES);
            protection = protection_at(map, slot);
            protection = protect((void *)open_page, PAGE_BYTES, protection | PROT_WRITE) ? protection : -1;
        }
        if (function && protection >= 0)
            *(void **)slot = function;
    }
    protect((void *)open_page, PAGE_BYTES, protection);
}

void dynamic_rebind(const LinkMap *map, const Range *bound_to, Substitute *substitute)
{
    rebind_table(map, DT_RELA, DT_RELASZ, bound_to, substitute);
    rebind_table(map, DT_JMPREL, DT_PLTRELSZ, bound_to, substitute);
}
