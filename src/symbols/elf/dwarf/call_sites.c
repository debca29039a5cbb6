#include "symbols/elf/dwarf/call_sites.h"

#include "base/text.h"

/* GNU's forerunners of DWARF 5 have other numbers. */
static Value either(EntryRef entry, unsigned attribute, unsigned forerunner)
{
    return entry_value(entry, entry_has(entry, attribute) ? attribute : forerunner);
}

static bool next_site(Walk *walk)
{
    while (walk_next(walk))
        if (walk->tag == DW_TAG_call_site || walk->tag == DW_TAG_GNU_call_site)
            return true;
    return false;
}

/* By a tail call it might have come round to itself again, with other arguments. */
static bool makes_no_tail_call(EntryRef function)
{
    if (!either(function, DW_AT_call_all_calls, DW_AT_GNU_all_call_sites).number &&
        !either(function, DW_AT_call_all_tail_calls, DW_AT_GNU_all_tail_call_sites).number)
        return false;
    Walk walk = walk_from(&function.unit->entries, function.offset);
    while (next_site(&walk))
        if (either((EntryRef){function.unit, walk.offset}, DW_AT_call_tail_call, DW_AT_GNU_tail_call).number)
            return false;
    return !walk.rest.failed;
}

static EntryRef find_site(EntryRef caller, Address return_address)
{
    for (Walk walk = walk_from(&caller.unit->entries, caller.offset); next_site(&walk);) {
        EntryRef site = {caller.unit, walk.offset};
        Address address;
        if (unit_address(site.unit, either(site, DW_AT_call_return_pc, DW_AT_low_pc), &address) &&
            address == return_address)
            return site;
    }
    return (EntryRef){0};
}

/* A copy that the compiler has specialized has the name and the origin of the function, but other registers. */
static bool is_call_of(EntryRef site, EntryRef callee)
{
    EntryRef called = unit_reference(site.unit, either(site, DW_AT_call_origin, DW_AT_abstract_origin));
    if (entry_key(called) == entry_key(callee))
        return true;
    const char *symbol = entry_symbol(called), *own = entry_symbol(callee);
    return symbol && own && text_equal(symbol, own) && entry_has(called, DW_AT_declaration) &&
           entry_is_external(callee) && !entry_has(callee, DW_AT_abstract_origin);
}

Cursor call_site_argument(EntryRef caller, Address return_address, EntryRef callee, uint64_t register_number)
{
    EntryRef site = caller.unit && callee.unit ? find_site(caller, return_address) : (EntryRef){0};
    if (!site.unit || !is_call_of(site, callee) || !makes_no_tail_call(callee))
        return (Cursor){.failed = true};
    for (Children argument = children_of(site); children_next(&argument);) {
        Cursor place = value_block(entry_value(argument.entry, DW_AT_location));
        if (cursor_left(&place) == 1 && cursor_byte(&place) == DW_OP_reg0 + register_number)
            return value_block(either(argument.entry, DW_AT_call_value, DW_AT_GNU_call_site_value));
    }
    return (Cursor){.failed = true};
}
