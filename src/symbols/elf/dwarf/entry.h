/* Questions about one entry. Each may be asked of one that is not there, and then answers with nothing. */
#pragma once

#include <dwarf.h>

#include "symbols/elf/dwarf/unit.h"

/* Tells entries apart, in all files. */
static inline uint64_t entry_key(EntryRef entry)
{
    return entry.unit ? (uintptr_t)entry.unit->entries.bytes.at + entry.offset : 0;
}

static inline unsigned entry_tag(EntryRef entry)
{
    return entry.unit ? entries_tag(&entry.unit->entries, entry.offset) : 0;
}

/* These four look only at the entry itself. */
static inline Value entry_value(EntryRef entry, unsigned attribute)
{
    return entry.unit ? entries_value(&entry.unit->entries, entry.offset, attribute) : (Value){0};
}

static inline bool entry_has(EntryRef entry, unsigned attribute)
{
    return entry_value(entry, attribute).kind != VALUE_ABSENT;
}

/* 0 unless it is a plain number. */
static inline uint64_t entry_number(EntryRef entry, unsigned attribute)
{
    Value value = entry_value(entry, attribute);
    return value.kind == VALUE_NUMBER ? value.number : 0;
}

static inline EntryRef entry_target(EntryRef entry, unsigned attribute)
{
    return entry.unit ? unit_reference(entry.unit, entry_value(entry, attribute)) : entry;
}

/* The abstract instance or the declaration that says more about it, and the last of those, which may be itself. */
EntryRef entry_origin(EntryRef entry);
EntryRef entry_declaration(EntryRef entry);

/* The entry, or the first of its origins, that has the attribute. */
EntryRef entry_with(EntryRef entry, unsigned attribute);

/* These look at its origins too. The symbol is its linkage name, or else its name. */
const char *entry_name(EntryRef entry);
const char *entry_symbol(EntryRef entry);
bool entry_is_external(EntryRef entry);

/* Whether its code includes an address of the module's file. */
bool entry_covers(EntryRef entry, Address address);

/* Where a function is entered, or 0 if its code was discarded. */
Address entry_start(EntryRef entry);

/* for (Children children = children_of(entry); children_next(&children);) */
typedef struct {
    EntryRef entry;
    unsigned tag;
    Walk walk;
} Children;

Children children_of(EntryRef parent);
bool children_next(Children *children);
