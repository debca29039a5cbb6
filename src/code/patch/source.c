#include "code/patch/source.h"

#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "base/text.h"
#include "symbols/elf/dwarf/index.h"
#include "values/assignment.h"
#include "values/evaluate.h"
#include "values/operators.h"
#include "values/portrait.h"

enum { MAX_NAMED_CALLERS = 5 };

static DwarfIndex *dwarf_of(const Scene *scene, const Function *function)
{
    const RecordModule *module = scene_module_at(scene, function->entry);
    return module ? image_dwarf(symbolizer_image(scene->symbolizer, module, scene->view)) : NULL;
}

/* An assembler describes functions too, but knows nothing of them. */
static EntryRef entry_of(const Scene *scene, const Function *function)
{
    DwarfIndex *dwarf = dwarf_of(scene, function);
    Unit *unit = NULL;
    const Invocation *call =
        dwarf ? dwarf_index_call_at(dwarf, function->entry - scene_module_at(scene, function->entry)->bias, &unit)
              : NULL;
    while (call && call_caller(call))
        call = call_caller(call);
    if (!call || entry_number((EntryRef){unit, unit->root_offset}, DW_AT_language) == DW_LANG_Mips_Assembler)
        return (EntryRef){0};
    return (EntryRef){unit, call->entry};
}

static Result result_of(Evaluator *evaluator, Datum value)
{
    const Type *type = type_resolved(value.type);
    Result result = {type->kind == TYPE_FLOAT ? RESULT_FLOAT : RESULT_INTEGER, 0};
    if (type->size > sizeof result.bits ||
        !(type_is_integral(type) || type->kind == TYPE_FLOAT || type->kind == TYPE_POINTER))
        evaluator_fail(evaluator, "only a number or a pointer of up to 8 bytes can be returned, and not %s",
                       type_text(value.type));
    else if (type->kind == TYPE_FLOAT)
        datum_read(evaluator, value, &result.bits, type->size);
    else
        result.bits = (uint64_t)datum_bits(evaluator, value);
    return result;
}

static Result typed_result(Evaluator *evaluator, Type *type, const char *text, const char **shown)
{
    Datum value = datum_referent(evaluator, evaluate(evaluator, text));
    const Type *plain = type ? type_resolved(type) : NULL;
    if (plain && (type_is_record(plain) || plain->kind == TYPE_REFERENCE))
        return result_of(evaluator, datum_lacking(type, LACK_METHOD));
    value = type ? assignment_convert(evaluator, type, 0, value) : operate_decay(evaluator, value);
    Result result = result_of(evaluator, value);
    if (plain && plain->size <= sizeof(uint32_t))
        result.bits = (uint32_t)result.bits;
    Portrait portrait = portrait_of(evaluator, value, (PortraitStyle){0});
    *shown = evaluator_keep(evaluator, portrait_text(&portrait, 0));
    return result;
}

/* With line tables alone no function has a type, so that means void only beside a prototype. */
Result source_result(Evaluator *evaluator, const Function *function, const char *text, const char **shown,
                     TextList *notes)
{
    EntryRef entry = entry_of(&evaluator->subject->scene, function);
    Type *type = entry_with(entry, DW_AT_type).unit ? types_of(&evaluator->types, entry) : NULL;
    bool is_void = !type && entry_with(entry, DW_AT_prototyped).unit, wants_void = !text || text_equal(text, "void");
    *shown = NULL;
    if (entry_with(entry, DW_AT_noreturn).unit)
        evaluator_fail(evaluator, "%s never returns, so its callers have no code to go on with", function->name);
    else if (wants_void && type)
        evaluator_fail(evaluator, "%s returns %s, so give a value", function->name, type_text(type));
    else if (!wants_void && is_void)
        evaluator_fail(evaluator, "%s returns nothing, so give no value", function->name);
    else if (!text && !is_void)
        evaluator_fail(evaluator, "it is not known what %s returns; give a value, or 'void'", function->name);
    else if (!wants_void && !type)
        text_list_add_once(
            notes, format_text("it is not known what %s returns, so the value keeps its own type", function->name));
    return wants_void || evaluator->error ? (Result){0} : typed_result(evaluator, type, text, shown);
}

/* A static function of the same name may be another one. */
static bool is_copy_of(EntryRef copy, EntryRef original)
{
    const char *symbol = entry_symbol(copy), *wanted = entry_symbol(original);
    return symbol && wanted && text_equal(symbol, wanted) &&
           entry_number(entry_with(copy, DW_AT_decl_line), DW_AT_decl_line) ==
               entry_number(entry_with(original, DW_AT_decl_line), DW_AT_decl_line);
}

static void add_inliners(Unit *unit, EntryRef original, TextList *callers)
{
    EntryRef caller = {0};
    for (Walk walk = walk_from(&unit->entries, unit->root_offset); walk_next(&walk);) {
        EntryRef entry = {unit, walk.offset};
        if (walk.tag == DW_TAG_subprogram && walk.has_code)
            caller = entry;
        else if (walk.tag == DW_TAG_inlined_subroutine && entry_key(caller) != entry_key(original) &&
                 is_copy_of(entry_origin(entry), original) && entry_name(caller) && entry_start(caller))
            text_list_add_once(callers, copy_text(entry_name(caller)));
    }
}

static void note_list(const char *start, const TextList *names, TextList *notes)
{
    char text[KIB];
    Writer writer = WRITER_OVER(text);
    for (size_t i = 0; i < min_u64(names->count, MAX_NAMED_CALLERS); i++)
        writer_format(&writer, "%s%s", i ? ", " : "", names->items[i]);
    if (names->count > MAX_NAMED_CALLERS)
        writer_format(&writer, " and %zu more", names->count - MAX_NAMED_CALLERS);
    if (names->count > 0)
        *VECTOR_ADD(notes) = format_text("the patch misses %s %s", start, text);
}

static void note_clones(Subject *subject, const Function *function, TextList *notes)
{
    const char *symbol;
    function_part_at(&subject->scene, function->entry, &symbol);
    AUTO_FREE char *name = symbol ? copy_text_prefix(symbol, strcspn(symbol, ".")) : NULL;
    CLEANUP(functions_deinit) FunctionList others = name ? functions_named(subject, name) : (FunctionList){0};
    CLEANUP(text_list_deinit) TextList clones = {0};
    VECTOR_EACH (other, &others)
        if (other->entry != function->entry && strchr(other->name, '.') &&
            scene_module_at(&subject->scene, other->entry) == scene_module_at(&subject->scene, function->entry))
            text_list_add_once(&clones, copy_text(other->name));
    note_list("the compiler's copies, which can be patched by themselves:", &clones, notes);
}

void source_note_copies(Subject *subject, const Function *function, TextList *notes)
{
    note_clones(subject, function, notes);
    EntryRef original = entry_of(&subject->scene, function);
    if (!original.unit) {
        *VECTOR_ADD(notes) = format_text(
            "without debugging information, it is not known whether %s is also inlined somewhere", function->name);
        return;
    }
    DwarfIndex *dwarf = dwarf_of(&subject->scene, function);
    DwarfFile *file = dwarf_index_file(dwarf);
    CLEANUP(text_list_deinit) TextList callers = {0};
    for (uint64_t next = 0, size = file->sections[DEBUG_INFO].size;
         next < size && progress_step("looking for inlined copies", next, size);) {
        Unit *unit = dwarf_file_next_unit(file, &next);
        if (unit && (unit = dwarf_index_whole_unit(dwarf, unit, &(DwarfGap){0})))
            add_inliners(unit, original, &callers);
    }
    note_list("the copies that are inlined into", &callers, notes);
}
