#include "symbols/image.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/elf/dwarf/index.h"
#include "symbols/elf/find_binary.h"
#include "symbols/elf/find_debug.h"
#include "symbols/folders.h"

struct ImageSources {
    DebugSources debug;
    SplitFiles split;
};

typedef struct {
    size_t first; /* of its places */
    size_t count;
    DwarfGap gap;
} Answer;

struct Image {
    ImageSources *sources;
    RecordModule module; /* owns its path */
    Binary binary;
    DebugFile debug;
    DebugFile shared;
    TextList own_files;
    SymbolTable symbols;
    DwarfIndex *dwarf;
    TextList problems;
    bool lacks_split_file;
    VECTOR(Elf64_Phdr) segments;

    Index answers_by_address;
    VECTOR(Answer) answers;
    PlaceList places;
    Index names_by_pointer;
    FrameList names; /* with only their functions and symbols */
};

ImageSources *image_sources_create(const OptionList *folders)
{
    ImageSources *sources = NEW(ImageSources);
    sources->debug.inventory.folders = folders;
    sources->split.inventory = &sources->debug.inventory;
    return sources;
}

void image_sources_destroy(ImageSources *sources)
{
    split_files_deinit(&sources->split);
    inventory_deinit(&sources->debug.inventory);
    free(sources);
}

/* Takes over `text`. */
static void add_problem(Image *image, char *text, const char *server_failure)
{
    *VECTOR_ADD(&image->problems) = server_failure ? format_text("%s (%s)", text, server_failure) : copy_text(text);
    free(text);
    if (image->sources->debug.inventory.cut_short)
        text_list_add_once(&image->problems, format_text("only the first %d files under --symbols were searched; give "
                                                         "a smaller folder",
                                                         MAX_SEARCHED_FILES));
}

static char *explain_lack(Image *image, const ElfFile *with_dwarf)
{
    const ElfFile *found = image->binary.file.elf ? &image->binary.file : &image->debug.file;
    const char *path = image->module.path;
    BuildIdText id = build_id_phrase(found->elf ? found->id : module_build_id(&image->module));
    if (with_dwarf)
        return format_text("cannot read the debugging information in %s (%s): it is %s", with_dwarf->path, id.text,
                           elf_file_is_little_endian(with_dwarf) ? "damaged, or in an unknown form" : "big-endian");
    if (!found->elf && image->binary.refusal)
        return copy_text(image->binary.refusal);
    if (!found->elf)
        return format_text("cannot read %s (%s); give a folder that holds a copy with --symbols", path, id.text);
    return format_text(
        "%s has no %s (%s): build it with -g, install its debug package (-dbgsym or -debuginfo), or give "
        "the folder of its debug file with --symbols",
        path, symbol_table_is_complete(&image->symbols) ? "line numbers" : "symbols", id.text);
}

static void open_dwarf(Image *image, const ElfFile *file)
{
    SharedLink link = elf_file_shared_link(file);
    if (link.path)
        image->shared = find_shared_file(&image->sources->debug, file, link);
    if (link.path && !image->shared.file.elf)
        add_problem(
            image,
            format_text("some names and files in %s are unknown without %s (%s); give its folder with --symbols",
                        image->module.path, link.path, build_id_phrase(link.id).text),
            image->shared.server_failure);
    *VECTOR_ADD(&image->own_files) = copy_text(file->path);
    text_list_add_once(&image->own_files, copy_text(image->module.path));
    image->dwarf = dwarf_index_create(
        (DwarfInputs){file, &image->shared.file, &image->symbols, &image->sources->split, &image->own_files});
}

Image *image_create(ImageSources *sources, const RecordModule *module, int pid)
{
    Image *image = NEW(Image);
    const ElfFile *binary = &image->binary.file, *debug = &image->debug.file;
    image->sources = sources;
    image->module = *module;
    image->module.path = copy_text(module->path);
    image->symbols = (SymbolTable){.binary = binary, .debug = debug};
    image->binary = find_binary(&sources->debug.inventory, module, pid);
    if (!elf_file_has_dwarf(binary))
        image->debug = find_debug_file(&sources->debug, module, binary);
    const ElfFile *with_dwarf = elf_file_has_dwarf(debug) ? debug : elf_file_has_dwarf(binary) ? binary : NULL;
    if (with_dwarf)
        open_dwarf(image, with_dwarf);
    if (!image->dwarf) {
        find_binary_by_content(&image->binary, &sources->debug.inventory, module);
        add_problem(image, explain_lack(image, with_dwarf), image->debug.server_failure);
    }
    return image;
}

void image_destroy(Image *image)
{
    frames_deinit(&image->names);
    index_deinit(&image->names_by_pointer);
    free(image->places.items);
    free(image->answers.items);
    index_deinit(&image->answers_by_address);
    free(image->segments.items);
    text_list_deinit(&image->problems);
    dwarf_index_destroy(image->dwarf);
    symbol_table_deinit(&image->symbols);
    text_list_deinit(&image->own_files);
    debug_file_deinit(&image->shared);
    debug_file_deinit(&image->debug);
    binary_deinit(&image->binary);
    free((char *)image->module.path);
    free(image);
}

bool image_is_of(const Image *image, const RecordModule *module)
{
    return image->module.modified == module->modified &&
           build_id_equal(module_build_id(&image->module), module_build_id(module)) &&
           strcmp(image->module.path, module->path) == 0;
}

/* A program may have thousands of .dwo files, so only the first that is missing is named. */
static void note_gap(Image *image, DwarfGap gap)
{
    if (gap.damaged)
        text_list_add_once(&image->problems, format_text("the debugging information of %s is damaged, so inlined calls "
                                                         "and lines may be missing",
                                                         image->module.path));
    if (gap.missing_file && !image->lacks_split_file)
        add_problem(image,
                    format_text("%s needs %s, which is missing or of another build, so a line may belong to an inlined "
                                "call that is not shown; give the folder of its .dwo or .dwp files with --symbols",
                                image->module.path, gap.missing_file),
                    NULL);
    image->lacks_split_file |= gap.missing_file != NULL;
}

static const Answer *answer_for(Image *image, Address instruction)
{
    size_t known = index_intern(&image->answers_by_address, instruction, image->answers.count);
    if (known < image->answers.count)
        return &image->answers.items[known];
    Answer *answer = VECTOR_ADD(&image->answers);
    answer->first = image->places.count;
    if (image->dwarf)
        answer->gap = dwarf_index_describe(image->dwarf, instruction, &image->places);
    if (image->places.count == answer->first)
        VECTOR_ADD(&image->places)->name = symbol_table_find(&image->symbols, instruction);
    answer->count = image->places.count - answer->first;
    note_gap(image, answer->gap);
    return answer;
}

static const Frame *readable_name(Image *image, const char *name)
{
    size_t known = index_intern(&image->names_by_pointer, (uintptr_t)name, image->names.count);
    if (known == image->names.count)
        name_frame(VECTOR_ADD(&image->names), name);
    return &image->names.items[known];
}

void image_describe(Image *image, Address instruction, FrameList *frames, TextList *notes)
{
    const Answer *answer = answer_for(image, instruction);
    for (size_t i = 0; i < answer->count; i++) {
        const Place *place = &image->places.items[answer->first + i];
        const Frame *name = readable_name(image, place->name);
        *VECTOR_ADD(frames) = (Frame){.function = copy_text(name->function),
                                      .symbol = copy_text(name->symbol),
                                      .file = copy_text(place->file),
                                      .line = place->line,
                                      .inlined = i + 1 < answer->count,
                                      .unverified = image->binary.unverified && (place->name || place->file),
                                      .uncertain = place->file && (answer->gap.damaged || answer->gap.missing_file)};
    }
    for (size_t i = 0; notes && i < image->problems.count; i++)
        text_list_add_once(notes, copy_text(image->problems.items[i]));
}

const char *image_function_at(Image *image, Address address)
{
    return image->binary.unverified ? NULL : symbol_table_find(&image->symbols, address);
}

const char *image_variable_at(Image *image, Address address, Range *range)
{
    return image->binary.unverified ? NULL : symbol_table_find_variable(&image->symbols, address, range);
}

const char *image_function_range(Image *image, Address address, Range *range)
{
    return image->binary.unverified ? NULL : symbol_table_find_function(&image->symbols, address, range);
}

bool image_find_symbol(Image *image, const char *name, Address *address)
{
    return !image->binary.unverified && symbol_table_find_any(&image->symbols, name, address);
}

void image_each_function(Image *image, const char *name, FunctionVisitor *visit, void *context)
{
    if (!image->binary.unverified)
        symbol_table_each_function(&image->symbols, name, visit, context);
}

bool image_find_export(Image *image, const char *symbol, Address *address)
{
    return !image->binary.unverified && symbol_table_find_export(&image->symbols, symbol, address);
}

bool image_exports_function(Image *image, const char *symbol)
{
    return !image->binary.unverified && symbol_table_exports_function(&image->symbols, symbol);
}

DwarfIndex *image_dwarf(Image *image)
{
    return image->binary.unverified ? NULL : image->dwarf;
}

const char *image_problem(const Image *image)
{
    return image->problems.count > 0 ? image->problems.items[0] : NULL;
}

bool image_find_function(Image *image, const char *name, Address *address)
{
    return symbol_table_find_name(&image->symbols, name, address);
}

size_t image_segments(Image *image, const Elf64_Phdr **segments)
{
    if (image->segments.count == 0) {
        find_binary_by_content(&image->binary, &image->sources->debug.inventory, &image->module);
        Elf *elf = image->binary.file.elf ? image->binary.file.elf : image->debug.file.elf;
        GElf_Phdr segment;
        for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
            if (segment.p_type == PT_LOAD)
                *VECTOR_ADD(&image->segments) = segment;
    }
    *segments = image->segments.items;
    return image->segments.count;
}

/* What was found as a debug file, as from debuginfod, may be the unstripped binary. */
static const ElfFile *file_with_code(const Image *image)
{
    const ElfFile *binary = &image->binary.file, *debug = &image->debug.file;
    return binary->elf || !debug->elf || elf_file_is_debug_only(debug) ? binary : debug;
}

Range image_section(const Image *image, const char *name)
{
    Elf_Scn *section = elf_file_section(file_with_code(image), name);
    GElf_Shdr header;
    return section && gelf_getshdr(section, &header) && header.sh_addr
               ? (Range){header.sh_addr, header.sh_addr + header.sh_size}
               : (Range){0};
}

bool image_thread_segment(const Image *image, Elf64_Phdr *segment)
{
    Elf *elf = image->binary.file.elf ? image->binary.file.elf : image->debug.file.elf;
    for (int i = 0; gelf_getphdr(elf, i, segment); i++)
        if (segment->p_type == PT_TLS)
            return true;
    return false;
}

const uint8_t *image_contents(Image *image, Address address, size_t size)
{
    find_binary_by_content(&image->binary, &image->sources->debug.inventory, &image->module);
    size_t file_size = 0;
    Elf *elf = image->binary.unverified ? NULL : file_with_code(image)->elf;
    const uint8_t *bytes = elf ? (const uint8_t *)elf_rawfile(elf, &file_size) : NULL;
    GElf_Phdr segment;
    for (int i = 0; bytes && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t offset = address - segment.p_vaddr,
                 held = min_u64(segment.p_filesz, file_size - min_u64(file_size, segment.p_offset));
        if (segment.p_type == PT_LOAD && offset < held && size <= held - offset)
            return bytes + segment.p_offset + offset;
    }
    return NULL;
}

size_t image_read_constant(Image *image, Address address, void *out, size_t size)
{
    const Elf64_Phdr *segments;
    for (size_t i = 0, count = image_segments(image, &segments); i < count; i++) {
        uint64_t offset = address - segments[i].p_vaddr, part = min_u64(size, segments[i].p_filesz - offset);
        const uint8_t *bytes = offset < segments[i].p_filesz && !(segments[i].p_flags & PF_W)
                                   ? image_contents(image, address, part)
                                   : NULL;
        if (bytes) {
            memcpy(out, bytes, part);
            return part;
        }
    }
    return 0;
}

uint64_t image_time(const Image *image)
{
    uint64_t binary = image->binary.file.modified, debug = image->debug.file.modified;
    return binary && debug ? min_u64(binary, debug) : max_u64(binary, debug);
}
