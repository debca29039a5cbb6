#include "values/lookup.h"

#include <strings.h>

#include "base/text.h"
#include "values/objects.h"
#include "values/operators.h"

enum { MAX_SCOPES = 32, MAX_CLOSURES = 4 };

static Meaning find_local(Evaluator *evaluator, const char *name, unsigned kinds)
{
    VECTOR_EACH (local, &evaluator->locals)
        if ((local->named.kind & kinds) && text_equal(local->name, name))
            return meaning_of_entry(evaluator, evaluator->activations, &local->named);
    return (Meaning){0};
}

/* An unknown `this` still has members, which hide globals. */
static Datum pointee(Evaluator *evaluator, Datum pointer)
{
    Type *type = type_stripped(pointer.type);
    Bits address;
    Lack lack = datum_read_bits(evaluator, pointer, &address);
    if (type->kind != TYPE_POINTER)
        return pointer;
    return lack ? datum_lacking(type->target, lack) : datum_at(type->target, (Address)address);
}

/* To clang, `this` in a lambda is the closure, which may have the true one as a member. */
static Meaning find_member_of_this(Evaluator *evaluator, const char *name)
{
    Datum self = find_local(evaluator, "this", NAME_VARIABLE).datum, member = {0};
    for (size_t i = 0; i < MAX_CLOSURES && self.type; i++) {
        Datum object = pointee(evaluator, self);
        if ((member = object_find_member(evaluator, object, name)).type)
            break;
        self = object_find_member(evaluator, object, "this");
    }
    return (Meaning){member, false};
}

/* The innermost scope comes first, and the name itself last. */
static TextList qualify(Evaluator *evaluator, const char *name)
{
    TextList names = {0};
    Names *known = &evaluator->types.names;
    const char *global = text_after(name, "::");
    EntryRef scope = global ? (EntryRef){0} : entry_declaration(evaluator->call);
    for (size_t i = 0; i < MAX_SCOPES && scope.unit && !unit_is_c(scope.unit); i++) {
        scope = entry_declaration(names_scope(known, scope));
        AUTO_FREE char *prefix = entry_tag(scope) == DW_TAG_subprogram ? NULL : names_qualified(known, scope);
        if (prefix)
            *VECTOR_ADD(&names) = format_text("%s::%s", prefix, name);
    }
    *VECTOR_ADD(&names) = copy_text(global ? global : name);
    return names;
}

Meaning lookup_name(Evaluator *evaluator, const char *name, unsigned kinds, const char *file)
{
    Meaning meaning = file ? (Meaning){0} : find_local(evaluator, name, kinds);
    if (!meaning.datum.type && !file && (kinds & NAME_VARIABLE))
        meaning = find_member_of_this(evaluator, name);
    if (meaning.datum.type || evaluator->error)
        return meaning;
    CLEANUP(text_list_deinit) TextList names = qualify(evaluator, name);
    meaning = globals_find(evaluator, &names, kinds, file);
    Address address;
    if (!meaning.datum.type && !file && (kinds & NAME_VARIABLE) &&
        scene_find_symbol(&evaluator->subject->scene, names.items[names.count - 1], &address))
        meaning.datum = datum_at(datum_none(evaluator).type, address);
    return meaning;
}

Meaning lookup_or_fail(Evaluator *evaluator, const char *name, unsigned kinds, const char *file)
{
    Meaning meaning = lookup_name(evaluator, name, kinds, file);
    if (meaning.datum.type)
        return meaning;
    const char *gap = globals_explain_gap(evaluator);
    bool is_value = kinds & NAME_VARIABLE;
    evaluator_fail(evaluator, "no %s '%s' is known%s%s%s%s", is_value ? "variable" : "type", name,
                   file       ? " in "
                   : is_value ? " in this frame, or as a global"
                              : "",
                   file ? file : "", gap ? "; " : "", gap ? gap : "");
    return (Meaning){datum_none(evaluator), !is_value};
}

Datum lookup_register(Evaluator *evaluator, const char *name)
{
    unsigned number = strcasecmp(name, "pc") == 0 ? REGISTER_PC : strcasecmp(name, "sp") == 0 ? REGISTER_SP : 0;
    for (bool is_alias = number != 0; !is_alias && strcasecmp(register_name_of(number), name) != 0;)
        if (!register_name_of(++number)) {
            evaluator_fail(evaluator, "there is no register $%s", name);
            return datum_none(evaluator);
        }
    const Registers *registers = &evaluator->activations->registers;
    bool is_pointer = number == REGISTER_PC || number == REGISTER_SP || number == REGISTER_BP;
    Type *type = is_pointer ? type_pointer_to(void_type(evaluator)) : integer_type(evaluator, sizeof(long), true);
    Datum datum = register_known(registers, number) ? datum_of_bits(evaluator, type, registers->values[number])
                                                    : datum_lacking(type, LACK_REGISTER);
    datum.register_name = register_name_of(number);
    return datum;
}
