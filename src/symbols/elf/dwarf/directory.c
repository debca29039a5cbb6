#include "symbols/elf/dwarf/directory.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/progress.h"
#include "symbols/spelling.h"

enum { MAX_NESTING = 32, MAX_TYPE_CHAIN = 16, ANY_SCOPE = 1 };

typedef struct Listing {
    Named named;
    size_t next; /* with the same key, or NOT_INDEXED */
} Listing;

/* Where a walk is. A definition that stands apart from its declaration is listed within ANY_SCOPE, and its true scope
 * is worked out only when its name is asked for. */
typedef struct {
    uint64_t hash;
    uint64_t outer_hash; /* the enumerators of a plain enum belong there too */
    uint64_t offset;
    unsigned tag;
} Nest;

void directory_deinit(Directory *directory)
{
    free(directory->listings.items);
    index_deinit(&directory->first_by_name);
    index_deinit(&directory->seen);
    index_deinit(&directory->units);
}

NameKind name_kind_of(unsigned tag)
{
    switch (tag) {
    case DW_TAG_variable:
    case DW_TAG_formal_parameter:
    case DW_TAG_member:
        return NAME_VARIABLE;
    case DW_TAG_subprogram:
        return NAME_FUNCTION;
    case DW_TAG_enumerator:
        return NAME_ENUMERATOR;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return NAME_TAG;
    case DW_TAG_typedef:
        return NAME_TYPEDEF;
    default:
        return 0;
    }
}

/* One name is not always one type, so the line counts too; but a template's is that of any of its declarations. */
static uint64_t essence_of_tag(EntryRef entry)
{
    const char *name = entry_name(entry);
    return hash_word(entry_number(entry, DW_AT_byte_size),
                     name && strchr(name, '<') ? 0 : entry_number(entry, DW_AT_decl_line));
}

static uint64_t essence_of_typedef(EntryRef entry)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < MAX_TYPE_CHAIN && (entry = entry_target(entry, DW_AT_type)).unit; i++) {
        unsigned tag = entry_tag(entry);
        const char *name = tag == DW_TAG_typedef ? NULL : entry_name(entry);
        if (name)
            return spelling_hash(hash, name);
        if (name_kind_of(tag) == NAME_TAG)
            return hash_word(hash, essence_of_tag(entry));
        hash = tag == DW_TAG_typedef ? hash : hash_word(hash, tag);
    }
    return hash;
}

/* Is equal for two entries of one name if either will do. */
static uint64_t essence_of(const Named *named, const Nest *nest)
{
    EntryRef entry = named->entry;
    if (named->kind == NAME_TAG)
        return essence_of_tag(entry);
    if (named->kind == NAME_TYPEDEF)
        return name_kind_of(nest->tag) == NAME_TAG ? 0 : essence_of_typedef(entry);
    bool is_repeated = named->kind == NAME_ENUMERATOR || entry_has(entry, DW_AT_declaration);
    return is_repeated ? entry_number(entry, DW_AT_const_value) : entry_key(entry);
}

static void add_listing(Directory *directory, uint64_t key, const Named *named, uint64_t essence)
{
    size_t place = directory->listings.count;
    uint64_t identity = hash_word(hash_word(key, named->kind), essence);
    if (index_find(&directory->seen, identity) != NOT_INDEXED)
        return;
    index_intern(&directory->seen, identity, place);
    *VECTOR_ADD(&directory->listings) = (Listing){*named, NOT_INDEXED};
    Listing *listings = directory->listings.items,
            *first = &listings[index_intern(&directory->first_by_name, key, place)];
    if (first != &listings[place]) {
        listings[place].next = first->next;
        first->next = place;
    }
}

static bool is_listed(const Walk *walk, const Named *named)
{
    if (named->kind == NAME_FUNCTION)
        return walk->has_code;
    if (named->kind == NAME_TAG)
        return !entry_has(named->entry, DW_AT_declaration) && !entry_has(named->entry, DW_AT_signature);
    return walk->tag == DW_TAG_member ? entry_has(named->entry, DW_AT_declaration) : named->kind != 0;
}

/* Returns the hash of its qualified name. */
static uint64_t add_entry(Directory *directory, Unit *unit, const Walk *walk, const Nest *nest)
{
    Named named = {name_kind_of(walk->tag), {unit, walk->offset}, nest->offset};
    bool listed = is_listed(walk, &named);
    const char *name =
        listed || named.kind == NAME_TAG || walk->tag == DW_TAG_namespace ? entry_name(named.entry) : NULL;
    if (!name)
        return nest->hash;
    bool is_apart = nest->hash == ANY_SCOPE || entry_origin(named.entry).unit;
    uint64_t key = spelling_hash(is_apart ? ANY_SCOPE : nest->hash, name);
    uint64_t essence = !listed ? 0 : is_apart ? entry_key(named.entry) : essence_of(&named, nest);
    if (listed)
        add_listing(directory, key, &named, essence);
    if (named.kind == NAME_ENUMERATOR && nest->outer_hash != nest->hash)
        add_listing(directory, spelling_hash(nest->outer_hash, name), &named, essence);
    return is_apart ? ANY_SCOPE : key;
}

static Nest nest_within(const Nest *outer, EntryRef entry, unsigned tag, uint64_t hash)
{
    bool is_enum = tag == DW_TAG_enumeration_type;
    if (unit_is_c(entry.unit) && !is_enum)
        hash = 0;
    return (Nest){hash, is_enum && !entry_has(entry, DW_AT_enum_class) ? outer->hash : hash, entry.offset, tag};
}

static void add_unit(Directory *directory, Unit *unit, unsigned imports)
{
    size_t known = directory->units.count;
    if (!unit || imports > MAX_NESTING || index_intern(&directory->units, (uintptr_t)unit, known) != known)
        return;
    Nest nests[MAX_NESTING + 1] = {0};
    Walk walk = walk_from(&unit->entries, unit->root_offset);
    while (walk_next(&walk)) {
        if (walk.depth == 0)
            continue;
        EntryRef entry = {unit, walk.offset};
        const Nest *nest = &nests[walk.depth - 1];
        uint64_t hash = add_entry(directory, unit, &walk, nest);
        if (walk.tag == DW_TAG_imported_unit)
            add_unit(directory, entry_target(entry, DW_AT_import).unit, imports + 1);
        if (walk.depth <= MAX_NESTING && (walk.tag == DW_TAG_namespace || name_kind_of(walk.tag) == NAME_TAG))
            nests[walk.depth] = nest_within(nest, entry, walk.tag, hash);
        else
            walk_skip_children(&walk);
    }
    directory->gap.damaged |= walk.rest.failed;
}

void directory_add_unit(Directory *directory, Unit *unit)
{
    add_unit(directory, unit, 0);
}

bool directory_add_module(Directory *directory, DwarfIndex *index)
{
    DwarfFile *file = dwarf_index_file(index);
    uint64_t size = file->sections[DEBUG_INFO].size;
    if (directory->next_unit >= size)
        return true;
    while (directory->next_unit < size) {
        if (!progress_step("reading names", directory->next_unit, size))
            return false;
        Unit *unit = dwarf_file_next_unit(file, &directory->next_unit);
        directory->gap.damaged |= !unit;
        if (unit)
            directory_add_unit(directory, dwarf_index_whole_unit(index, unit, &directory->gap));
    }
    if (file->sections[DEBUG_TYPES].size > 0)
        dwarf_file_list_type_units(file);
    for (size_t i = 0; file->sections[DEBUG_TYPES].size > 0 && i < file->type_units.count; i++)
        directory_add_unit(directory, file->type_units.items[i]);
    return true;
}

static const Listing *listing_at(const Directory *directory, size_t place)
{
    return place == NOT_INDEXED ? NULL : &directory->listings.items[place];
}

void directory_find(const Directory *directory, Names *names, const char *name, unsigned kinds, NamedList *found)
{
    uint64_t hash = spelling_hash(0, name), keys[] = {hash, spelling_hash(ANY_SCOPE, spelling_last_part(name))};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const Listing *listing = listing_at(directory, index_find(&directory->first_by_name, keys[i]));
        for (; listing && !progress_is_cancelled(); listing = listing_at(directory, listing->next)) {
            if (!(listing->named.kind & kinds))
                continue;
            AUTO_FREE char *qualified = i > 0 ? names_qualified(names, listing->named.entry) : NULL;
            if (i == 0 || (qualified && spelling_hash(0, qualified) == hash))
                *VECTOR_ADD(found) = listing->named;
        }
    }
}
