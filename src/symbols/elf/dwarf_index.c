#include "symbols/elf/dwarf_index.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

#include "symbols/demangle.h"
#include "symbols/elf/ranges.h"

enum { MAX_NESTING = 128 };

typedef struct {
    Dwarf_Die die;      /* has the ranges and the line table */
    Dwarf_Die contents; /* the same, or its other half in a .dwo file */
    bool indexed;
    RangeIndex ranges;
    VECTOR(Dwarf_Die) functions;
} Unit;

struct DwarfIndex {
    Dwarf *dwarf;
    RangeIndex ranges;
    VECTOR(Unit) units;
};

/* Returns whether it has any. */
static bool add_ranges(RangeIndex *index, Dwarf_Die *die, uint64_t value)
{
    size_t before = index->count;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t offset = 0; (offset = dwarf_ranges(die, offset, &base, &start, &end)) > 0;)
        range_index_add(index, start, end, value);
    return index->count > before;
}

DwarfIndex *dwarf_index_create(const ElfFile *file)
{
    Dwarf *dwarf = elf_file_has_dwarf(file) ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
    if (!dwarf)
        return NULL;
    DwarfIndex *index = NEW(DwarfIndex);
    index->dwarf = dwarf;
    uint8_t type;
    Dwarf_Die die, split;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, &split) == 0;)
        if ((type == DW_UT_compile || type == DW_UT_skeleton) && add_ranges(&index->ranges, &die, index->units.count))
            *VECTOR_ADD(&index->units) =
                (Unit){.die = die, .contents = type == DW_UT_skeleton && split.addr ? split : die};
    range_index_sort(&index->ranges);
    if (index->units.count > 0)
        return index;
    dwarf_index_destroy(index);
    return NULL;
}

void dwarf_index_destroy(DwarfIndex *index)
{
    if (!index)
        return;
    VECTOR_EACH (unit, &index->units) {
        free(unit->ranges.items);
        free(unit->functions.items);
    }
    free(index->units.items);
    free(index->ranges.items);
    dwarf_end(index->dwarf);
    free(index);
}

static void index_functions(Unit *unit, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        if (dwarf_tag(&die) == DW_TAG_subprogram && add_ranges(&unit->ranges, &die, unit->functions.count))
            *VECTOR_ADD(&unit->functions) = die;
        index_functions(unit, &die, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

/* Finds the call inlined directly into `scope` at the address. */
static bool find_inlined(Dwarf_Die *scope, Address address, unsigned depth, Dwarf_Die *inlined)
{
    Dwarf_Die die;
    if (depth == MAX_NESTING || dwarf_child(scope, &die) != 0)
        return false;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
            *inlined = die;
            return true;
        }
        bool is_block = tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
        if (is_block && find_inlined(&die, address, depth + 1, inlined))
            return true;
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* C++ functions with internal linkage have no mangled name in DWARF, but the symbol table has it. In C a linkage name
 * is an assembler alias, such as glibc's __GI_ ones. */
static const char *function_name(Dwarf_Die *die, const char *symbol)
{
    const char *linkage = string_attribute(die, DW_AT_linkage_name), *plain = string_attribute(die, DW_AT_name);
    if (!linkage)
        linkage = string_attribute(die, DW_AT_MIPS_linkage_name);
    if (linkage && is_mangled(linkage))
        return linkage;
    return symbol && (is_mangled(symbol) || !plain) ? symbol : plain;
}

static void set_place(Frame *frame, Unit *unit, const char *file, uint64_t line)
{
    if (!file || line == 0 || line > UINT32_MAX)
        return;
    const char *folder = string_attribute(&unit->die, DW_AT_comp_dir);
    bool complete = file[0] == '/' || !folder || folder[0] != '/';
    frame->file = complete ? copy_text(file) : format_text("%s/%s", folder, file);
    frame->line = (unsigned)line;
}

static void set_call_place(Frame *frame, Unit *unit, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) == 0 &&
        dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
        set_place(frame, unit, dwarf_filesrc(files, file, NULL, NULL), line);
}

static void set_line(Frame *frame, Unit *unit, Address address)
{
    Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0)
        set_place(frame, unit, dwarf_linesrc(row, NULL, NULL), (uint64_t)line);
}

void dwarf_index_describe(DwarfIndex *index, Address address, const char *symbol, FrameList *frames)
{
    const IndexedRange *range = range_index_find(&index->ranges, address);
    if (!range)
        return;
    Unit *unit = &index->units.items[range->value];
    if (!unit->indexed) {
        index_functions(unit, &unit->contents, 0);
        range_index_sort(&unit->ranges);
        unit->indexed = true;
    }
    range = range_index_find(&unit->ranges, address);
    if (!range) {
        Frame *frame = VECTOR_ADD(frames);
        name_frame(frame, symbol);
        set_line(frame, unit, address);
        return;
    }

    Dwarf_Die chain[MAX_NESTING];
    chain[0] = unit->functions.items[range->value];
    size_t depth = 1;
    while (depth < MAX_NESTING && find_inlined(&chain[depth - 1], address, 0, &chain[depth]))
        depth++;
    for (size_t i = depth; i-- > 0;) {
        Frame *frame = VECTOR_ADD(frames);
        name_frame(frame, function_name(&chain[i], i == 0 ? symbol : NULL));
        frame->inlined = i > 0;
        if (i + 1 == depth)
            set_line(frame, unit, address);
        else
            set_call_place(frame, unit, &chain[i + 1]);
    }
}
