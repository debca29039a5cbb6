#include "values/objects.h"

#include "base/text.h"
#include "base/writer.h"
#include "symbols/demangle.h"
#include "symbols/spelling.h"
#include "values/globals.h"

enum { MAX_VISITS = 4096, MAX_DEPTH = 64, MAX_LISTED_BYTES = 600 };

/* For a member by its name, or else for a base. */
typedef struct {
    Evaluator *evaluator;
    const char *name;
    Type *base;
    size_t visits;
} Search;

Datum object_part(Evaluator *evaluator, Datum object, const Member *member)
{
    if (!member->is_computed) {
        Datum part = datum_part(object, member->offset, member->type);
        part.bit_offset = member->bit_offset;
        part.bit_size = member->bit_size;
        return part;
    }
    if (object.storage != STORED_IN_MEMORY)
        return datum_lacking(member->type, object.lack ? object.lack : LACK_METHOD);
    Activation activation = evaluator_outside_frames(evaluator, NO_MODULE);
    Cursor code = value_block(entry_value(member->entry, DW_AT_data_member_location));
    Address address;
    Lack lack = location_compute(&activation, member->entry.unit, code, &object.address, &address);
    return lack ? datum_lacking(member->type, lack) : datum_at(member->type, address);
}

bool is_same_record(Type *a, Type *b)
{
    a = type_stripped(a);
    b = type_stripped(b);
    return a == b || (type_is_record(a) && a->kind == b->kind && a->word && b->word &&
                      spelling_hash(0, type_qualified_name(a)) == spelling_hash(0, type_qualified_name(b)));
}

static Datum static_member(Evaluator *evaluator, Type *owner, const Member *member)
{
    AUTO_FREE char *name = format_text("%s::%s", type_qualified_name(owner), member->name);
    Datum datum = globals_find_one(evaluator, name, NAME_VARIABLE).datum;
    return datum.type ? datum : datum_lacking(member->type, LACK_OPTIMIZED_OUT);
}

static bool is_entered(const Member *member)
{
    return member->kind == MEMBER_BASE || (member->kind == MEMBER_FIELD && !member->name);
}

static Datum search_object(Search *search, Datum object, unsigned depth)
{
    Evaluator *evaluator = search->evaluator;
    if (search->base && is_same_record(object.type, search->base))
        return object;
    Type *type = type_resolved(object.type);
    Datum found = {0};
    if (!type_is_record(type) || depth == MAX_DEPTH || ++search->visits > MAX_VISITS)
        return found;
    VECTOR_EACH (member, type_members(type))
        if (search->name && member->name && text_equal(member->name, search->name))
            return member->kind == MEMBER_STATIC ? static_member(evaluator, type, member)
                                                 : object_part(evaluator, object, member);
    VECTOR_EACH (member, type_members(type)) {
        Datum inner =
            is_entered(member) ? search_object(search, object_part(evaluator, object, member), depth + 1) : (Datum){0};
        if (inner.type && found.type && inner.address != found.address && !inner.lack && !found.lack && search->name)
            evaluator_fail(evaluator, "several bases of %s have a member '%s'; cast it to one of them", type_text(type),
                           search->name);
        found = found.type ? found : inner;
    }
    return found;
}

Datum object_find_member(Evaluator *evaluator, Datum object, const char *name)
{
    return search_object(&(Search){evaluator, .name = name}, object, 0);
}

Datum object_find_base(Evaluator *evaluator, Datum object, Type *base)
{
    return search_object(&(Search){evaluator, .base = base}, object, 0);
}

static void list_fields(Writer *writer, Type *type, unsigned depth, size_t *visits)
{
    VECTOR_EACH (member, type_members(type_resolved(type))) {
        if (is_entered(member) && depth < MAX_DEPTH && ++*visits < MAX_VISITS)
            list_fields(writer, member->type, depth + 1, visits);
        else if (member->name && !text_after(member->name, "_vptr"))
            writer_format(writer, "%s%s", writer->length ? ", " : "", member->name);
    }
}

void complain_of_declaration(Evaluator *evaluator, Type *type)
{
    const char *gap = globals_explain_gap(evaluator);
    evaluator_fail(evaluator,
                   "%s is only declared here, and the debugging information has no definition of it, or several%s%s",
                   type_text(type), gap ? "; " : "", gap ? gap : "");
}

Datum object_member(Evaluator *evaluator, Datum object, const char *name)
{
    Datum member = object_find_member(evaluator, object, name);
    Datum whole = member.type ? (Datum){0} : object_whole(evaluator, object, NULL);
    if (whole.type) {
        object = whole;
        member = object_find_member(evaluator, whole, name);
    }
    if (member.type)
        return member;
    Type *type = type_resolved(object.type);
    char fields[MAX_LISTED_BYTES];
    Writer writer = WRITER_OVER(fields);
    if (!type_is_record(type))
        evaluator_fail(evaluator, "%s has no fields, so none called '%s'", type_text(object.type), name);
    else if (type->is_declaration)
        complain_of_declaration(evaluator, type);
    list_fields(&writer, type, 0, &(size_t){0});
    evaluator_fail(evaluator, "%s has no field '%s'; it has %s%s", type_text(object.type), name,
                   *fields ? fields : "none", writer.overflowed ? "..." : "");
    return datum_none(evaluator);
}

/* A vtable holds, two words before the place that objects point to, how far their whole is from them. */
static const char *class_by_vtable(Evaluator *evaluator, Address object, Address *whole, int *module)
{
    Address table, distance;
    if (!evaluator_read(evaluator, object, &table, sizeof table))
        return NULL;
    AUTO_FREE char *symbol = scene_variable_at(&evaluator->subject->scene, table - 2 * sizeof table, SIZE_MAX);
    const char *name = symbol ? text_after(symbol, "vtable for ") : NULL;
    if (!name || !evaluator_read(evaluator, table - 2 * sizeof table, &distance, sizeof distance))
        return NULL;
    *whole = object + distance;
    *module = modules_at(&evaluator->subject->scene.modules, table - 2 * sizeof table);
    return evaluator_keep(evaluator, copy_text(name));
}

static bool has_vtable(Type *type, unsigned depth)
{
    const Member *first = NULL;
    VECTOR_EACH (member, type_members(type_resolved(type))) {
        if (member->is_computed || (member->name && text_after(member->name, "_vptr")))
            return true;
        first = !first && member->kind == MEMBER_BASE && member->offset == 0 ? member : first;
    }
    return first && depth < MAX_DEPTH && has_vtable(first->type, depth + 1);
}

/* An object whose first field is polymorphic starts with a vtable too, but is no base of that class. */
Datum object_whole(Evaluator *evaluator, Datum object, const char **name)
{
    Type *type = type_stripped(object.type);
    Address address;
    int module;
    bool may_have = type->kind == TYPE_STRUCT && object.storage == STORED_IN_MEMORY && !unit_is_c(type->entry.unit);
    const char *class = may_have ? class_by_vtable(evaluator, object.address, &address, &module) : NULL;
    if (!class || spelling_hash(0, class) == spelling_hash(0, type_qualified_name(type)))
        return (Datum){0};
    Datum whole = datum_at(globals_find_tag(evaluator, class, module), address);
    if (whole.type && !object_find_base(evaluator, whole, type).type)
        return (Datum){0};
    if (name && (whole.type || has_vtable(type, 0)))
        *name = class;
    return whole;
}
