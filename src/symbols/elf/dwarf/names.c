#include "symbols/elf/dwarf/names.h"

#include <dwarf.h>
#include <stdlib.h>

#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/elf/dwarf/entry.h"

enum { MAX_ORIGINS = 16, MAX_NESTING = 32 };

#define NO_SCOPE SIZE_MAX

typedef struct KnownName {
    const char *text;
    char *owned;
} KnownName;

/* A namespace, a type or a function that holds other entries. */
typedef struct {
    Range entries;
    size_t parent;
    size_t depth;
} Scope;

typedef struct Scopes {
    VECTOR(Scope) all;
} Scopes;

/* What an entry and its origins say together. */
typedef struct {
    EntryRef declaration; /* the last of them */
    unsigned tag;
    const char *name;
    const char *mangled;
    bool artificial;
    bool whole;
} Description;

void names_deinit(Names *names)
{
    VECTOR_EACH (name, &names->known)
        free(name->owned);
    VECTOR_EACH (scopes, &names->scopes)
        free(scopes->all.items);
    free(names->known.items);
    free(names->scopes.items);
    index_deinit(&names->entries);
    index_deinit(&names->units);
}

/* In C a linkage name is an assembler alias, such as glibc's __GI_ ones, so only mangled ones count. */
static Description describe(EntryRef entry)
{
    Description found = {0};
    Attributes attributes;
    const Value *fields = attributes.fields;
    for (size_t i = 0; i < MAX_ORIGINS && entry.unit && !found.whole; i++) {
        if (!(found.tag = entries_read(&entry.unit->entries, entry.offset, &attributes)))
            break;
        const char *linkage = unit_string(entry.unit, fields[FIELD_LINKAGE_NAME]);
        found.declaration = entry;
        found.mangled = linkage && is_mangled(linkage) ? linkage : NULL;
        found.name = found.name ? found.name : unit_string(entry.unit, fields[FIELD_NAME]);
        if (!found.name && !found.mangled && fields[FIELD_NAME].kind != VALUE_ABSENT)
            break;
        found.artificial |= fields[FIELD_ARTIFICIAL].number != 0;
        found.whole = found.mangled || fields[FIELD_ORIGIN].kind == VALUE_ABSENT;
        if (!found.whole)
            entry = unit_reference(entry.unit, fields[FIELD_ORIGIN]);
    }
    return found;
}

static bool is_scope(unsigned tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

static void read_scopes(Scopes *scopes, Unit *unit)
{
    size_t open = NO_SCOPE;
    for (Walk walk = walk_from(&unit->entries, unit->root_offset); walk_next(&walk);) {
        for (; open != NO_SCOPE && scopes->all.items[open].depth >= walk.depth; open = scopes->all.items[open].parent)
            scopes->all.items[open].entries.end = walk.offset;
        if (walk.has_children && is_scope(walk.tag)) {
            *VECTOR_ADD(&scopes->all) = (Scope){{walk.offset, UINT64_MAX}, open, walk.depth};
            open = scopes->all.count - 1;
        }
    }
}

EntryRef names_scope(Names *names, EntryRef entry)
{
    size_t place = index_intern(&names->units, (uintptr_t)entry.unit, names->scopes.count);
    if (place == names->scopes.count)
        read_scopes(VECTOR_ADD(&names->scopes), entry.unit);
    const Scope *scopes = names->scopes.items[place].all.items;
    size_t low = 0, high = names->scopes.items[place].all.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (scopes[middle].entries.start < entry.offset)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low - 1; i != NO_SCOPE; i = scopes[i].parent)
        if (range_holds(scopes[i].entries, entry.offset))
            return (EntryRef){entry.unit, scopes[i].entries.start};
    return (EntryRef){0};
}

static const char *own_name(const Description *entry, const Description *member)
{
    if (entry->name || !member || entry->tag == DW_TAG_subprogram)
        return entry->name;
    if (entry->tag == DW_TAG_namespace)
        return "(anonymous namespace)";
    bool is_lambda = member->artificial && member->name && text_after(member->name, "operator()");
    return is_lambda ? "{lambda}" : "{unnamed type}";
}

/* `member` is the entry within this one that is being named, or NULL. Returns NULL if any part is unknown. */
static char *qualified_name(Names *names, const Description *entry, const Description *member, unsigned depth)
{
    if (entry->mangled && entry->tag == DW_TAG_subprogram)
        return demangle(entry->mangled);
    const char *name = entry->whole && depth < MAX_NESTING ? own_name(entry, member) : NULL;
    EntryRef scope = name ? names_scope(names, entry->declaration) : (EntryRef){0};
    if (!scope.unit)
        return copy_text(name);
    Description outer = describe(scope);
    if (entry->tag == DW_TAG_subprogram && outer.tag == DW_TAG_subprogram) /* merely declared there */
        return copy_text(name);
    AUTO_FREE char *prefix = qualified_name(names, &outer, entry, depth + 1);
    return prefix ? format_text("%s::%s", prefix, name) : NULL;
}

static KnownName work_out(Names *names, EntryRef function)
{
    Description found = describe(function);
    if (found.mangled)
        return (KnownName){found.mangled, NULL};
    char *qualified = found.name && !unit_is_c(found.declaration.unit) ? qualified_name(names, &found, NULL, 0) : NULL;
    return (KnownName){qualified ? qualified : found.name, qualified};
}

const char *names_find(Names *names, EntryRef function)
{
    if (!function.unit || function.offset >= cursor_left(&function.unit->entries.bytes))
        return NULL;
    uintptr_t key = (uintptr_t)(function.unit->entries.bytes.at + function.offset);
    size_t place = index_intern(&names->entries, key, names->known.count);
    if (place == names->known.count)
        *VECTOR_ADD(&names->known) = work_out(names, function);
    return names->known.items[place].text;
}

char *names_qualified(Names *names, EntryRef entry)
{
    Description found = {.declaration = entry_declaration(entry), .name = entry_name(entry), .whole = true};
    char *qualified = found.name && !unit_is_c(found.declaration.unit) ? qualified_name(names, &found, NULL, 0) : NULL;
    return qualified ? qualified : copy_text(found.name);
}
