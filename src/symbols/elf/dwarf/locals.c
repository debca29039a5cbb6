#include "symbols/elf/dwarf/locals.h"

#include "base/text.h"

enum { MAX_BLOCK_DEPTH = 64, MAX_LOCALS = 4096 };

static Local *find_local(const LocalList *locals, size_t first, const Local *like)
{
    for (size_t i = first; i < locals->count; i++)
        if (locals->items[i].named.kind == like->named.kind && text_equal(locals->items[i].name, like->name))
            return &locals->items[i];
    return NULL;
}

/* One of the same name in the same block is replaced: its abstract instance. */
static void add_local(LocalList *locals, size_t first, const Children *child, uint64_t parent)
{
    Local local = {{name_kind_of(child->tag), child->entry, parent},
                   entry_name(child->entry),
                   .is_argument = child->tag == DW_TAG_formal_parameter};
    if (!local.name || !local.named.kind || local.named.kind == NAME_FUNCTION || locals->count == MAX_LOCALS ||
        entry_has(entry_declaration(child->entry), DW_AT_declaration))
        return;
    Local *same = find_local(locals, first, &local);
    if (same) {
        same->named = local.named;
        return;
    }
    const Local *inner = find_local(locals, 0, &local); /* gcc may put the copy of a variable into a further block */
    local.is_hidden = inner != NULL;
    if (!inner || entry_key(entry_declaration(inner->named.entry)) != entry_key(entry_declaration(child->entry)))
        *VECTOR_ADD(locals) = local;
}

static void add_children(LocalList *locals, size_t first, EntryRef block)
{
    for (Children child = children_of(block); children_next(&child);) {
        add_local(locals, first, &child, block.offset);
        if (child.tag == DW_TAG_enumeration_type && !entry_has(child.entry, DW_AT_enum_class))
            for (Children inner = children_of(child.entry); children_next(&inner);)
                add_local(locals, first, &inner, child.entry.offset);
    }
}

/* Statics, types and what is wholly optimized out are only in the abstract instance. */
static void add_block(LocalList *locals, EntryRef block, Address address, unsigned depth)
{
    for (Children child = children_of(block); depth < MAX_BLOCK_DEPTH && children_next(&child);)
        if (child.tag == DW_TAG_lexical_block && entry_covers(child.entry, address)) {
            add_block(locals, child.entry, address, depth + 1);
            break;
        }
    size_t first = locals->count;
    add_children(locals, first, entry_target(block, DW_AT_abstract_origin));
    add_children(locals, first, block);
}

LocalList locals_at(EntryRef call, Address address)
{
    LocalList locals = {0};
    add_block(&locals, call, address, 0);
    return locals;
}
