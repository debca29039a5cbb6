#include "values/layout.h"

#include "values/objects.h"
#include "values/portrait.h"

typedef struct {
    Evaluator *evaluator;
    Datum whole;
    TypeLayout layout;
} Survey;

static void add_members(Survey *survey, const LayoutRow *outer);

static void add_member(Survey *survey, const LayoutRow *outer, const Member *member)
{
    LayoutRow row = {member, outer->depth + (outer->member != NULL),
                     .datum = object_part(survey->evaluator, outer->datum, member)};
    row.has_offset = member->is_computed ? row.datum.storage == STORED_IN_MEMORY : outer->has_offset;
    row.first_bit = member->is_computed ? 8 * (row.datum.address - survey->whole.address)
                                        : outer->first_bit + 8 * member->offset + member->bit_offset;
    uint64_t size;
    row.bits = member->bit_size ? member->bit_size : type_size(member->type, &size) ? 8 * size : 0;
    const Type *type = type_resolved(member->type);
    row.is_opened = !member->name && type_is_record(type) && !type->is_declaration && row.depth < MAX_SHOWN_DEPTH;
    *VECTOR_ADD(&survey->layout.rows) = row;
    if (row.is_opened)
        add_members(survey, &row);
}

static void add_members(Survey *survey, const LayoutRow *outer)
{
    VECTOR_EACH (member, type_members(type_resolved(outer->datum.type))) {
        survey->layout.is_cut |= survey->layout.rows.count >= MAX_SHOWN_VALUES;
        if (!survey->layout.is_cut && (member->kind == MEMBER_FIELD || member->kind == MEMBER_BASE))
            add_member(survey, outer, member);
    }
}

/* The first bit from `start` on that a field takes, or `end`. */
static uint64_t next_used(const TypeLayout *layout, uint64_t start, uint64_t end)
{
    VECTOR_EACH (row, &layout->rows)
        if (!row->is_opened && row->bits && row->first_bit + row->bits > start)
            end = min_u64(end, max_u64(row->first_bit, start));
    return end;
}

/* A member of unknown size or place might fill any hole. */
static bool are_holes_known(const TypeLayout *layout)
{
    VECTOR_EACH (row, &layout->rows)
        if (!row->has_offset || (!row->bits && type_resolved(row->member->type)->is_declaration))
            return false;
    return !layout->is_cut;
}

static TypeLayout with_holes(const TypeLayout *plain, uint64_t size)
{
    TypeLayout layout = {0};
    Index seen = {0};
    VECTOR_EACH (row, &plain->rows) {
        *VECTOR_ADD(&layout.rows) = *row;
        uint64_t start = row->first_bit + row->bits;
        if (row->is_opened || !row->bits || index_intern(&seen, start, layout.rows.count) != layout.rows.count)
            continue;
        uint64_t end = next_used(plain, start, 8 * size);
        if (end <= start)
            continue;
        *VECTOR_ADD(&layout.rows) =
            (LayoutRow){.depth = row->depth, .has_offset = true, .first_bit = start, .bits = end - start};
        layout.unused_bits += end - start;
    }
    index_deinit(&seen);
    return layout;
}

TypeLayout layout_of(Evaluator *evaluator, Datum object)
{
    Survey survey = {evaluator, .whole = object};
    add_members(&survey, &(LayoutRow){.has_offset = true, .datum = object});
    evaluator_keep(evaluator, survey.layout.rows.items);
    if (!are_holes_known(&survey.layout))
        return survey.layout;
    TypeLayout layout = with_holes(&survey.layout, type_resolved(object.type)->size);
    evaluator_keep(evaluator, layout.rows.items);
    return layout;
}
