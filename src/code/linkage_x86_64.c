#include "code/linkage.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "code/body.h"

enum { MAX_DYNAMIC_ENTRIES = 512, MAX_TABLE_BYTES = 256 * MIB, MAX_SYMBOL = 4 * KIB };

static bool kind_of(uint32_t type, LinkKind *kind)
{
    static const struct {
        uint32_t type;
        LinkKind kind;
    } kinds[] = {{R_X86_64_RELATIVE, LINK_LOCAL}, {R_X86_64_64, LINK_SYMBOL},        {R_X86_64_GLOB_DAT, LINK_SYMBOL},
                 {R_X86_64_JUMP_SLOT, LINK_CALL}, {R_X86_64_IRELATIVE, LINK_CHOICE}, {R_X86_64_COPY, LINK_COPY},
                 {R_X86_64_TPOFF64, LINK_THREAD}, {R_X86_64_DTPMOD64, LINK_THREAD},  {R_X86_64_TLSDESC, LINK_THREAD}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        *kind = kinds[i].kind;
        if (kinds[i].type == type)
            return true;
    }
    return false;
}

static void read_table(Linkage *linkage, Address table, uint64_t size, Range sealed)
{
    size = table ? min_u64(size, MAX_TABLE_BYTES) : 0;
    AUTO_FREE Elf64_Rela *rows = allocate(size + 1, 1);
    size_t count = scene_read(linkage->scene, table, rows, size) / sizeof *rows;
    for (const Elf64_Rela *row = rows; row < rows + count; row++) {
        Address slot = linkage->bias + row->r_offset;
        Link link = {{slot, slot + sizeof slot}, .symbol = ELF64_R_SYM(row->r_info), .value = (Address)row->r_addend};
        if (!kind_of(ELF64_R_TYPE(row->r_info), &link.kind))
            continue;
        link.is_variable =
            (link.kind == LINK_LOCAL || ELF64_R_TYPE(row->r_info) == R_X86_64_64) && !range_holds(sealed, slot);
        link.value += link.kind == LINK_LOCAL || link.kind == LINK_CHOICE ? linkage->bias : 0;
        link.slot.end = link.kind == LINK_COPY ? slot + 1 : link.slot.end;
        *VECTOR_ADD(&linkage->links) = link;
    }
}

/* glibc's loader adds the bias to these where it can write them. */
static Address loaded_address(const RecordModule *module, Address value)
{
    return !value || range_holds(module->range, value) ? value : module->bias + value;
}

Linkage linkage_read(const Scene *scene, int module)
{
    const RecordModule *record = &scene->modules.records.items[module];
    Range dynamic = scene->modules.layouts.items[module].dynamic;
    Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
    size_t count = scene_read(scene, dynamic.start, entries, min_u64(dynamic.end - dynamic.start, sizeof entries)) /
                   sizeof *entries;
    uint64_t values[DT_NUM] = {0};
    for (const Elf64_Dyn *entry = entries; entry < entries + count && entry->d_tag != DT_NULL; entry++)
        if ((uint64_t)entry->d_tag < DT_NUM)
            values[entry->d_tag] = entry->d_un.d_val;
    Linkage linkage = {scene, record->bias, loaded_address(record, values[DT_SYMTAB]),
                       .strings = loaded_address(record, values[DT_STRTAB])};
    Range sealed = scene->modules.layouts.items[module].sealed;
    read_table(&linkage, loaded_address(record, values[DT_RELA]), values[DT_RELASZ], sealed);
    read_table(&linkage, loaded_address(record, values[DT_JMPREL]), values[DT_PLTRELSZ], sealed);
    ranges_sort(linkage.links.items, linkage.links.count, sizeof(Link));
    return linkage;
}

void linkage_deinit(Linkage *linkage)
{
    free(linkage->links.items);
}

const Link *linkage_at(const Linkage *linkage, Address slot)
{
    const Link *link = ranges_find(linkage->links.items, linkage->links.count, sizeof *link, slot);
    return link && link->slot.start == slot ? link : NULL;
}

static Elf64_Sym symbol_of(const Linkage *linkage, const Link *link)
{
    Elf64_Sym symbol;
    Address place = linkage->symbols + link->symbol * sizeof symbol;
    return link->symbol && scene_read(linkage->scene, place, &symbol, sizeof symbol) == sizeof symbol ? symbol
                                                                                                      : (Elf64_Sym){0};
}

bool link_is_to_function(const Linkage *linkage, const Link *link)
{
    unsigned type = ELF64_ST_TYPE(symbol_of(linkage, link).st_info);
    return type == STT_FUNC || type == STT_GNU_IFUNC;
}

char *link_symbol(const Linkage *linkage, const Link *link, Address *own)
{
    Elf64_Sym symbol = symbol_of(linkage, link);
    char name[MAX_SYMBOL];
    *own = symbol.st_shndx == SHN_UNDEF ? 0 : linkage->bias + symbol.st_value;
    name[scene_read(linkage->scene, linkage->strings + symbol.st_name, name, sizeof name - 1)] = '\0';
    return symbol.st_name && *name ? copy_text(name) : NULL;
}

/* Until the first call, the slot holds what the file has, plus the bias. */
Address link_binding(const Linkage *linkage, const Link *link)
{
    const Scene *scene = linkage->scene;
    if (target_is_file(scene->target))
        return link->kind == LINK_LOCAL ? link->value : 0;
    Address value = code_read_word(scene, link->slot.start), initial;
    const RecordModule *module = link->kind == LINK_CALL ? scene_module_at(scene, link->slot.start) : NULL;
    if (!module || !range_holds(module->range, value))
        return value;
    const uint8_t *bytes =
        symbolizer_contents(scene->symbolizer, module, scene->view, link->slot.start - module->bias, sizeof initial);
    if (!bytes)
        return value;
    memcpy(&initial, bytes, sizeof initial);
    return value == initial + module->bias ? 0 : value;
}

/* A slot with that symbol may be bound to another version of it, or to another module's. The kernel's
 * own code is reached only through a resolver. */
static bool leads_to(const Linkage *linkage, const Link *link, Address resolver, const char *symbol)
{
    if (link->kind != LINK_CALL && link->kind != LINK_SYMBOL)
        return link->kind == LINK_CHOICE && link->value == resolver;
    const Scene *scene = linkage->scene;
    Address bound = link_binding(linkage, link);
    const RecordModule *module = scene_module_at(scene, bound);
    bool is_kernels = module && text_equal(module->path, VDSO_NAME);
    if (!is_kernels && module != scene_module_at(scene, resolver))
        return false;
    AUTO_FREE char *name = link_symbol(linkage, link, &(Address){0});
    const char *there = is_kernels ? NULL : scene_function_at(scene, bound);
    size_t length = strcspn(symbol, "@");
    return name && strlen(name) == length && strncmp(name, symbol, length) == 0 &&
           !(there && strcspn(there, "@") == length && strncmp(there, symbol, length) == 0);
}

static Address choice_in(const Scene *scene, int module, Address resolver, const char *symbol)
{
    CLEANUP(linkage_deinit) Linkage linkage = linkage_read(scene, module);
    VECTOR_EACH (link, &linkage.links)
        if (leads_to(&linkage, link, resolver, symbol))
            return link_binding(&linkage, link);
    return 0;
}

Address linkage_choice(const Scene *scene, Address resolver, const char *symbol)
{
    int own = target_is_file(scene->target) ? NO_MODULE : modules_at(&scene->modules, resolver);
    Address choice = own == NO_MODULE ? 0 : choice_in(scene, own, resolver, symbol);
    for (int module = 0; own != NO_MODULE && !choice && (size_t)module < scene->modules.records.count; module++)
        choice = module == own ? 0 : choice_in(scene, module, resolver, symbol);
    return choice;
}
