/* The types, names and locations in an ELF file. Every global and local is shown, with an arena
 * of zeros, to which every register points. */
#include "fuzz.h"

#include <stdlib.h>

#include "values/globals.h"
#include "values/layout.h"
#include "values/portrait.h"

enum { ADDRESSES = 20, MAX_ENTRIES = 2000 };

static uint8_t arena[4 * KIB];

static void show(Evaluator *evaluator, const Activation *activation, const Named *named)
{
    Meaning meaning = meaning_of_entry(evaluator, activation, named);
    Datum datum = meaning.is_type ? datum_at(meaning.datum.type, (Address)arena) : meaning.datum;
    Portrait portrait = portrait_of(evaluator, datum, (PortraitStyle){0});
    free(portrait_text(&portrait, 40));
    type_text(datum.type);
    layout_of(evaluator, datum);
}

static void show_locals(Evaluator *evaluator, DwarfIndex *dwarf, Address address)
{
    Activation activation = evaluator_outside_frames(evaluator, NO_MODULE);
    const Invocation *call = dwarf_index_call_at(dwarf, address, &activation.function.unit);
    if (!call)
        return;
    activation.function.offset = call->entry;
    activation.instruction = address;
    activation.top = (Address)arena + sizeof arena / 2;
    activation.caller = &activation;
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        register_set(&activation.registers, i, activation.top);
    LocalList locals = locals_at(activation.function, address);
    VECTOR_EACH (local, &locals)
        show(evaluator, &activation, &local->named);
    free(locals.items);
}

static void show_globals(Evaluator *evaluator, DwarfIndex *dwarf)
{
    Activation activation = evaluator_outside_frames(evaluator, NO_MODULE);
    CLEANUP(directory_deinit) Directory directory = {0};
    directory_add_module(&directory, dwarf);
    Unit *unit = dwarf_file_entry(dwarf_index_file(dwarf), 0).unit;
    Walk walk = walk_from(&unit->entries, unit->root_offset);
    NamedList found = {0};
    while (found.count < MAX_ENTRIES && walk_next(&walk)) {
        AUTO_FREE char *name = names_qualified(&evaluator->types.names, (EntryRef){unit, walk.offset});
        if (name && name_kind_of(walk.tag))
            directory_find(&directory, &evaluator->types.names, name, name_kind_of(walk.tag), &found);
    }
    VECTOR_EACH (named, &found)
        show(evaluator, &activation, named);
    free(found.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const OptionList folders;
    static Target *self;
    if (!self && target_open_process(getpid(), &self))
        abort();
    int fd = fuzz_file(data, size);
    AUTO_FREE char *path = format_text("/proc/self/fd/%d", fd);
    CLEANUP(elf_file_close) ElfFile file;
    Symbolizer *symbolizer = symbolizer_create(&folders);
    RecordModule module = elf_file_open(&file, path) ? elf_file_as_module(&file, path) : (RecordModule){0};
    DwarfIndex *dwarf = module.path ? image_dwarf(symbolizer_image(symbolizer, &module, 0)) : NULL;
    Subject subject = {self, symbolizer, .scene = {self, symbolizer, .modules.program = NO_MODULE}};
    Evaluator *evaluator = evaluator_create(&subject);
    evaluator->thread = &(SubjectThread){0};
    evaluator->activations->module = NO_MODULE;
    Range code = dwarf ? elf_file_code(&file) : (Range){0};
    for (Address i = 0; dwarf && i < ADDRESSES; i++)
        show_locals(evaluator, dwarf, code.start + i * ((code.end - code.start) / ADDRESSES));
    if (dwarf)
        show_globals(evaluator, dwarf);
    error_destroy(evaluator_finish(evaluator));
    evaluator_destroy(evaluator);
    symbolizer_destroy(symbolizer);
    close(fd);
    return 0;
}
