#include "values/globals.h"

#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "base/text.h"
#include "base/writer.h"

/* A module with less DWARF than this is read sooner than a process is stopped again. */
enum { QUICK_BYTES = 256 * KIB, MAX_NAMED_RIVALS = 5 };

typedef struct {
    Evaluator *evaluator;
    const TextList *names;
    unsigned kinds;
    bool is_quiet; /* an ambiguous name is merely not found */
    bool is_ambiguous;
    int first_module;
    Unit *home; /* the frame's source file, whose statics come first; or NULL */
} Search;

static Directory *directory_for(Evaluator *evaluator, const void *source)
{
    size_t place = index_intern(&evaluator->directories_by_source, (uintptr_t)source, evaluator->directories.count);
    return place < evaluator->directories.count ? evaluator->directories.items[place]
                                                : (*VECTOR_ADD(&evaluator->directories) = NEW(Directory));
}

static Directory *unit_directory(Evaluator *evaluator, Unit *unit)
{
    Directory *directory = directory_for(evaluator, unit);
    directory_add_unit(directory, unit);
    return directory;
}

static void prepare_for_long_read(Evaluator *evaluator)
{
    if (evaluator->may_release)
        subject_release(evaluator->subject);
}

/* Opening a module may mean a search, or a download. */
static DwarfIndex *module_dwarf(Evaluator *evaluator, int module)
{
    const Scene *scene = &evaluator->subject->scene;
    if (!symbolizer_has_image(scene->symbolizer, &scene->modules.records.items[module]))
        prepare_for_long_read(evaluator);
    return image_dwarf(evaluator_image(evaluator, module));
}

static Directory *module_directory(Evaluator *evaluator, int module)
{
    DwarfIndex *dwarf = module_dwarf(evaluator, module);
    if (!dwarf)
        return NULL;
    Directory *directory = directory_for(evaluator, dwarf);
    if (dwarf_index_file(dwarf)->sections[DEBUG_INFO].size - directory->next_unit > QUICK_BYTES)
        prepare_for_long_read(evaluator);
    return directory_add_module(directory, dwarf) ? directory : NULL;
}

static bool is_runtime(const Evaluator *evaluator, int module)
{
    return module != NO_MODULE && is_runtime_library(evaluator->subject->scene.modules.records.items[module].path);
}

/* Visits each module once, the likeliest first. `*step` starts at 0. */
static int next_module(const Search *search, size_t *step)
{
    const ModuleList *modules = &search->evaluator->subject->scene.modules;
    int own = search->first_module;
    while (*step < modules->records.count + 2 && !progress_is_cancelled()) {
        size_t at = (*step)++;
        int module = at == 0 ? own : at == 1 ? modules->program : (int)(at - 2);
        if (module != NO_MODULE && (at == 0 || module != own) && (at <= 1 || module != modules->program))
            return module;
    }
    return NO_MODULE;
}

static bool is_located(EntryRef variable)
{
    return entry_with(variable, DW_AT_location).unit || entry_with(variable, DW_AT_const_value).unit;
}

/* Link-time optimization makes units of its own, and dwz makes partial ones. */
static Unit *source_unit(EntryRef entry)
{
    Unit *unit = entry_declaration(entry).unit;
    return unit && entries_tag(&unit->entries, unit->root_offset) == DW_TAG_compile_unit ? unit : entry.unit;
}

static const char *unit_name(Unit *unit)
{
    const char *name = unit_string(unit, unit->root.fields[FIELD_NAME]);
    return name ? name : "?";
}

/* The one that every module uses, unless it is static or hidden: the program may hold a copy of a library's. */
static bool find_exported(Evaluator *evaluator, int module, const char *symbol, Address *address)
{
    if (module == NO_MODULE || !image_find_export(evaluator_image(evaluator, module), symbol, address))
        return false;
    *address += evaluator_outside_frames(evaluator, module).bias;
    return true;
}

static Datum read_variable(Evaluator *evaluator, const Activation *activation, EntryRef variable)
{
    const Scene *scene = &evaluator->subject->scene;
    const char *symbol = entry_is_external(variable) ? entry_symbol(variable) : NULL;
    Datum datum = datum_of_variable(evaluator, activation, variable);
    Address address;
    if (symbol && !is_located(variable) && scene_find_symbol(scene, symbol, &address))
        return datum_at(datum.type, address);
    if (symbol && activation->module != scene->modules.program &&
        find_exported(evaluator, activation->module, symbol, &address) &&
        find_exported(evaluator, scene->modules.program, symbol, &address))
        return datum_at(datum.type, address);
    return datum;
}

static Datum read_function(Evaluator *evaluator, const Activation *activation, EntryRef function)
{
    Type *type = types_read(&evaluator->types, function);
    Address start = entry_start(function);
    return start ? datum_at(type, activation->bias + start) : datum_lacking(type, LACK_OPTIMIZED_OUT);
}

Meaning meaning_of_entry(Evaluator *evaluator, const Activation *activation, const Named *named)
{
    Types *types = &evaluator->types;
    if (named->kind == NAME_VARIABLE)
        return (Meaning){read_variable(evaluator, activation, named->entry), false};
    if (named->kind == NAME_FUNCTION)
        return (Meaning){read_function(evaluator, activation, named->entry), false};
    if (named->kind != NAME_ENUMERATOR)
        return (Meaning){{.type = types_read(types, named->entry)}, true};
    Type *type = types_read(types, (EntryRef){named->entry.unit, named->enumeration});
    return (Meaning){datum_of_bits(evaluator, type, entry_number(named->entry, DW_AT_const_value)), false};
}

/* Values come before types, the frame's own statics before other values, and definitions before declarations. */
static unsigned rank_of(const Search *search, const Named *named)
{
    EntryRef entry = named->entry;
    if (named->kind & NAME_ANY_TYPE)
        return named->kind == NAME_TAG ? 1 : 2;
    bool is_there =
        named->kind == NAME_VARIABLE ? is_located(entry) : named->kind == NAME_ENUMERATOR || entry_start(entry);
    bool is_declaration = entry_has(entry, DW_AT_declaration);
    if (source_unit(entry) == search->home && !is_declaration)
        return is_there ? 7 : 6;
    return is_there ? 5 : is_declaration ? 3 : 4;
}

static bool is_same_thing(const Named *a, const Named *b)
{
    if (a->kind != b->kind || a->kind == NAME_ENUMERATOR || (a->kind & NAME_ANY_TYPE))
        return entry_key(a->entry) == entry_key(b->entry);
    if (a->kind == NAME_FUNCTION)
        return entry_start(a->entry) == entry_start(b->entry);
    if (!is_located(a->entry) || (entry_is_external(a->entry) && entry_is_external(b->entry)))
        return true;
    Value left = entry_value(a->entry, DW_AT_const_value), right = entry_value(b->entry, DW_AT_const_value);
    return left.kind == VALUE_NUMBER && right.kind == VALUE_NUMBER && left.number == right.number;
}

static void complain_of_rivals(Search *search, const char *name, const NamedList *found, const Named *best)
{
    char files[1024];
    Writer writer = WRITER_OVER(files);
    const char *first = unit_name(source_unit(best->entry));
    size_t count = 0;
    VECTOR_EACH (rival, found)
        if (rank_of(search, rival) == rank_of(search, best) && count++ < MAX_NAMED_RIVALS)
            writer_format(&writer, "%s%s", count > 1 ? ", " : "", path_basename(unit_name(source_unit(rival->entry))));
    if (best->kind == NAME_FUNCTION)
        evaluator_fail(search->evaluator, "%zu functions are called '%s', in %s", count, name, files);
    else
        evaluator_fail(search->evaluator, "'%s' has %zu different definitions, in %s%s; choose one, as in '%s'::%s",
                       name, count, files, count > MAX_NAMED_RIVALS ? " and more" : "", path_basename(first), name);
}

static const Named *choose(Search *search, const char *name, const NamedList *found)
{
    const Named *best = found->items;
    VECTOR_EACH (named, found)
        best = rank_of(search, named) > rank_of(search, best) ? named : best;
    VECTOR_EACH (named, found)
        search->is_ambiguous |=
            named != best && rank_of(search, named) == rank_of(search, best) && !is_same_thing(best, named);
    if (search->is_ambiguous && !search->is_quiet)
        complain_of_rivals(search, name, found, best);
    return search->is_ambiguous ? NULL : best;
}

/* One unit does not show whether a variable that it has no place for has one elsewhere. */
static Meaning search_directory(Search *search, const Directory *directory, int module, const char *name, bool is_whole)
{
    Evaluator *evaluator = search->evaluator;
    NamedList found = {0};
    directory_find(directory, &evaluator->types.names, name, search->kinds, &found);
    const Named *best = choose(search, name, &found);
    Activation activation = evaluator_outside_frames(evaluator, module);
    Meaning meaning = best ? meaning_of_entry(evaluator, &activation, best) : (Meaning){0};
    if (best && best->kind == NAME_VARIABLE && !is_located(best->entry) &&
        (!is_whole || (meaning.datum.lack && entry_has(best->entry, DW_AT_declaration))))
        meaning = (Meaning){0};
    free(found.items);
    return meaning;
}

static bool is_over(const Search *search, const Meaning *meaning)
{
    return meaning->datum.type || search->is_ambiguous;
}

/* The first of the names that the frame's file knows is the one that is meant, even if it is defined elsewhere. */
static Meaning search_home(Search *search)
{
    Evaluator *evaluator = search->evaluator;
    const Directory *directory = unit_directory(evaluator, search->home);
    NamedList found = {0};
    const char *name = NULL;
    for (size_t i = 0; i < search->names->count && found.count == 0; i++)
        directory_find(directory, &evaluator->types.names, name = search->names->items[i], search->kinds, &found);
    free(found.items);
    return name ? search_directory(search, directory, evaluator->activations->module, name, false) : (Meaning){0};
}

static Meaning search_module(Search *search, int module)
{
    const Directory *directory = module_directory(search->evaluator, module);
    Meaning meaning = {0};
    for (size_t i = 0; directory && i < search->names->count && !is_over(search, &meaning); i++)
        meaning = search_directory(search, directory, module, search->names->items[i], true);
    return meaning;
}

static Meaning search_everywhere(Search *search)
{
    search->home = search->first_module == NO_MODULE ? NULL : source_unit(search->evaluator->call);
    Meaning meaning = search->home ? search_home(search) : (Meaning){0};
    int module;
    for (size_t step = 0; !is_over(search, &meaning) && (module = next_module(search, &step)) != NO_MODULE;)
        meaning = search_module(search, module);
    return meaning;
}

static bool is_file(Unit *unit, const char *file)
{
    const char *name = unit_name(unit), *end = name + strlen(name) - min_u64(strlen(name), strlen(file));
    return text_equal(end, file) && (end == name || end[-1] == '/');
}

static Meaning search_file_in(Search *search, int module, const char *file)
{
    DwarfIndex *dwarf = module_directory(search->evaluator, module) ? module_dwarf(search->evaluator, module) : NULL;
    const char *name = search->names->items[search->names->count - 1];
    Meaning meaning = {0};
    for (uint64_t next = 0;
         dwarf && next < dwarf_index_file(dwarf)->sections[DEBUG_INFO].size && !is_over(search, &meaning);) {
        Unit *unit = dwarf_file_next_unit(dwarf_index_file(dwarf), &next);
        search->home = unit ? dwarf_index_whole_unit(dwarf, unit, &(DwarfGap){0}) : NULL;
        if (!search->home || !is_file(search->home, file))
            continue;
        const Directory *own = unit_directory(search->evaluator, search->home);
        meaning = search_directory(search, own, module, name, false);
        if (!is_over(search, &meaning) && search_directory(search, own, module, name, true).datum.type)
            meaning = search_module(search, module);
    }
    return meaning;
}

/* Most threads rest in libc, whose private names are seldom meant. */
Meaning globals_find(Evaluator *evaluator, const TextList *names, unsigned kinds, const char *file)
{
    int own = evaluator->activations->module;
    Search search = {evaluator, names, kinds, .first_module = is_runtime(evaluator, own) ? NO_MODULE : own};
    if (!file)
        return search_everywhere(&search);
    Meaning meaning = {0};
    int module;
    for (size_t step = 0; !is_over(&search, &meaning) && (module = next_module(&search, &step)) != NO_MODULE;)
        meaning = search_file_in(&search, module, file);
    return meaning;
}

Meaning globals_find_one(Evaluator *evaluator, const char *name, unsigned kinds)
{
    return globals_find(evaluator, &(TextList){(char **)&name, 1, 1}, kinds, NULL);
}

/* What libc shares with others is named with an underscore; its own "struct node" is not theirs. */
Type *globals_find_tag(Evaluator *evaluator, const char *name, int own)
{
    Search search = {evaluator, &(TextList){(char **)&name, 1, 1}, NAME_TAG, .is_quiet = true, .first_module = own};
    bool may_be_shared = name[0] == '_' || text_after(name, "std::");
    Meaning meaning = {0};
    int module;
    for (size_t step = 0; !is_over(&search, &meaning) && (module = next_module(&search, &step)) != NO_MODULE;)
        if (module == own || may_be_shared || !is_runtime(evaluator, module))
            meaning = search_module(&search, module);
    return meaning.datum.type;
}

int globals_module_of(Evaluator *evaluator, const Type *type)
{
    const Scene *scene = &evaluator->subject->scene;
    const DwarfFile *file = type->entry.unit->skeleton->file;
    for (int module = 0; (size_t)module < scene->modules.records.count; module++) {
        bool is_open = symbolizer_has_image(scene->symbolizer, &scene->modules.records.items[module]);
        DwarfIndex *dwarf = is_open ? module_dwarf(evaluator, module) : NULL;
        if (dwarf && (dwarf_index_file(dwarf) == file || dwarf_index_file(dwarf)->shared == file))
            return module;
    }
    return NO_MODULE;
}

static const char *explain_module(Evaluator *evaluator, int module)
{
    Image *image = evaluator_image(evaluator, module);
    const char *path = evaluator->subject->scene.modules.records.items[module].path;
    if (!image_dwarf(image))
        return image_problem(image);
    DwarfGap gap = directory_for(evaluator, image_dwarf(image))->gap;
    if (gap.missing_file)
        return evaluator_keep(evaluator,
                              format_text("%s needs %s; give the folder of its .dwo or .dwp files with --symbols", path,
                                          gap.missing_file));
    return gap.damaged ? evaluator_keep(evaluator, format_text("the debugging information of %s is damaged", path))
                       : image_problem(image);
}

const char *globals_explain_gap(Evaluator *evaluator)
{
    int program = evaluator->subject->scene.modules.program, own = evaluator->activations->module;
    const char *gap = program == NO_MODULE ? NULL : explain_module(evaluator, program);
    return gap || own == NO_MODULE ? gap : explain_module(evaluator, own);
}
