#include "values/portrait.h"

#include "values/containers.h"
#include "values/objects.h"
#include "values/scalars.h"

enum { MAX_TEXT_BYTES = 4 * MAX_SHOWN_CHARACTERS + 4 * KIB };

typedef struct {
    Evaluator *evaluator;
    PortraitStyle style;
    size_t room; /* for values */
    char buffer[MAX_TEXT_BYTES];
} Painter;

static void paint(Painter *painter, Portrait *portrait, Datum datum, unsigned depth);

static void conclude(Painter *painter, Portrait *portrait, Datum datum, Lack lack)
{
    if (lack)
        portrait->unknown = datum_lack_text(painter->evaluator, datum, lack);
    else
        portrait->text = evaluator_keep(painter->evaluator, copy_text(painter->buffer));
}

/* Returns how many may be shown at most. */
static size_t make_parts(Painter *painter, Portrait *portrait, uint64_t count, uint64_t most, unsigned depth)
{
    size_t shown = depth >= MAX_SHOWN_DEPTH ? 0 : min_u64(min_u64(count, most), painter->room);
    portrait->parts = evaluator_keep(painter->evaluator, allocate(shown, sizeof(Portrait)));
    portrait->omitted = count;
    return shown;
}

static Portrait *add_part(Painter *painter, Portrait *portrait)
{
    painter->room--;
    portrait->omitted--;
    return &portrait->parts[portrait->count++];
}

static void paint_elements(Painter *painter, Portrait *portrait, Datum array, unsigned depth)
{
    const Type *type = type_stripped(array.type);
    uint64_t size;
    if (!type_size(type->target, &size)) {
        portrait->unknown = "the size of its elements is not known";
        return;
    }
    bool is_asked_for = depth == 0 && !type->entry.unit && !portrait->is_container; /* by @ or a cast */
    size_t shown = make_parts(painter, portrait, type->count, is_asked_for ? SIZE_MAX : MAX_SHOWN_ELEMENTS, depth);
    portrait->is_sequence = true;
    portrait->length = type->count;
    for (size_t i = 0; i < shown && painter->room > 0; i++)
        paint(painter, add_part(painter, portrait), datum_part(array, i * size, type->target), depth + 1);
}

/* An array of unknown length, such as a flexible member, is shown as its address. */
static void paint_array(Painter *painter, Portrait *portrait, Datum array, unsigned depth)
{
    Evaluator *evaluator = painter->evaluator;
    const Type *type = type_stripped(array.type);
    Writer writer = WRITER_OVER(painter->buffer);
    if (!type->has_count && array.storage == STORED_IN_MEMORY) {
        Datum pointer = datum_of_bits(evaluator, type_pointer_to(type->target), array.address);
        conclude(painter, portrait, array, write_scalar(evaluator, &writer, pointer, painter->style.in_hex));
    } else if (!type->has_count) {
        conclude(painter, portrait, array, LACK_OPTIMIZED_OUT);
    } else if (type_stripped(type->target)->kind == TYPE_CHARACTER && !painter->style.in_hex &&
               !write_characters(evaluator, &writer, array, true)) {
        conclude(painter, portrait, array, LACK_NONE);
    } else {
        paint_elements(painter, portrait, array, depth);
    }
}

static bool is_shown(const Member *member)
{
    return member->kind == MEMBER_FIELD || member->kind == MEMBER_BASE;
}

static void paint_members(Painter *painter, Portrait *portrait, Datum object, unsigned depth)
{
    Type *type = type_resolved(object.type);
    if (type->is_declaration) {
        portrait->unknown = "its type has no definition in the debugging information";
        return;
    }
    size_t count = 0;
    VECTOR_EACH (member, type_members(type))
        count += is_shown(member);
    size_t shown = make_parts(painter, portrait, count, SIZE_MAX, depth);
    VECTOR_EACH (member, type_members(type)) {
        if (!is_shown(member) || portrait->count == shown || painter->room == 0)
            continue;
        Portrait *part = add_part(painter, portrait);
        part->is_base = member->kind == MEMBER_BASE;
        part->name = part->is_base ? type_text(member->type) : member->name;
        paint(painter, part, object_part(painter->evaluator, object, member), depth + 1);
    }
}

static void paint_object(Painter *painter, Portrait *portrait, Datum object, unsigned depth)
{
    Evaluator *evaluator = painter->evaluator;
    Container container = painter->style.is_raw ? (Container){0} : container_of(evaluator, object);
    Datum contents = container.contents;
    Writer writer = WRITER_OVER(painter->buffer);
    portrait->is_container = container.kind == CONTAINER_TEXT || container.kind == CONTAINER_ELEMENTS;
    if (container.kind == CONTAINER_TEXT) {
        portrait->length = contents.type->count;
        conclude(painter, portrait, contents, write_characters(evaluator, &writer, contents, false));
    } else if (container.kind == CONTAINER_POINTER) {
        conclude(painter, portrait, contents, write_scalar(evaluator, &writer, contents, painter->style.in_hex));
    } else if (container.kind == CONTAINER_ELEMENTS) {
        paint_elements(painter, portrait, contents, depth);
    } else {
        paint_members(painter, portrait, object, depth);
    }
}

/* Within an object, a reference is followed only to what has no parts. */
static void paint_reference(Painter *painter, Portrait *portrait, Datum reference, unsigned depth)
{
    Evaluator *evaluator = painter->evaluator;
    Datum referent = datum_referent(evaluator, reference);
    const Type *type = type_stripped(referent.type);
    if (depth == 0 || (!type_is_record(type) && type->kind != TYPE_ARRAY) ||
        container_of(evaluator, referent).kind == CONTAINER_TEXT) {
        paint(painter, portrait, referent, depth + 1);
        portrait->datum.type = reference.type;
        return;
    }
    Writer writer = WRITER_OVER(painter->buffer);
    writer_char(&writer, '@');
    conclude(painter, portrait, reference, write_scalar(evaluator, &writer, reference, painter->style.in_hex));
}

static void paint(Painter *painter, Portrait *portrait, Datum datum, unsigned depth)
{
    const Type *type = type_stripped(datum.type);
    Writer writer = WRITER_OVER(painter->buffer);
    bool is_whole = type_is_record(type) || type->kind == TYPE_ARRAY;
    uint8_t first;
    portrait->datum = datum;
    if (datum.lack)
        conclude(painter, portrait, datum, datum.lack);
    else if (type->kind == TYPE_UNKNOWN || type->kind == TYPE_VOID)
        portrait->unknown = "its type is not known";
    else if (is_whole && datum.storage == STORED_IN_MEMORY && (type->size || type->count) &&
             datum_read(painter->evaluator, datum, &first, 1))
        conclude(painter, portrait, datum, LACK_MEMORY);
    else if (type->kind == TYPE_REFERENCE)
        paint_reference(painter, portrait, datum, depth);
    else if (is_whole)
        (type->kind == TYPE_ARRAY ? paint_array : paint_object)(painter, portrait, datum, depth);
    else
        conclude(painter, portrait, datum, write_scalar(painter->evaluator, &writer, datum, painter->style.in_hex));
}

Portrait portrait_of(Evaluator *evaluator, Datum datum, PortraitStyle style)
{
    Painter painter = {evaluator, style, .room = MAX_SHOWN_VALUES};
    Portrait portrait = {0};
    paint(&painter, &portrait, datum, 0);
    return portrait;
}
