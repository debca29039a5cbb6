#include "symbols/symbolizer.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/elf/dwarf_index.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/folders.h"
#include "symbols/source.h"

typedef struct {
    RecordModule module; /* owns its path */
    ElfFile binary;
    ElfFile debug;
    SymbolTable symbols;
    DwarfIndex *dwarf;
    VECTOR(Elf64_Phdr) segments;
    bool unverified;
    char *problem; /* why there are no lines, or NULL */
} Image;

struct Symbolizer {
    const OptionList *folders;
    VECTOR(Image *) images;
};

Symbolizer *symbolizer_create(const OptionList *folders)
{
    Symbolizer *symbolizer = NEW(Symbolizer);
    symbolizer->folders = folders;
    return symbolizer;
}

void symbolizer_destroy(Symbolizer *symbolizer)
{
    VECTOR_EACH (entry, &symbolizer->images) {
        Image *image = *entry;
        dwarf_index_destroy(image->dwarf);
        symbol_table_deinit(&image->symbols);
        elf_file_close(&image->debug);
        elf_file_close(&image->binary);
        free((char *)image->module.path);
        free(image->segments.items);
        free(image->problem);
        free(image);
    }
    free(symbolizer->images.items);
    free(symbolizer);
}

static char *build_id_text(const uint8_t *id, size_t size)
{
    char hex[2 * MAX_BUILD_ID + 1];
    Writer writer = WRITER_OVER(hex);
    writer_hex_bytes(&writer, id, size);
    return size ? format_text("build ID %s", hex) : copy_text("no build ID");
}

/* The process may have another root directory, and its program may have been replaced on disk. Returns a description of
 * the wrong file that was found instead, or NULL. */
static char *open_binary(Image *image, int pid)
{
    const RecordModule *module = &image->module;
    AUTO_FREE char *in_root = format_text("/proc/%d/root%s", pid, module->path),
                   *running = format_text("/proc/%d/exe", pid);
    const char *paths[] = {module->path, in_root, running};
    char *wrong = NULL;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (!elf_file_open(&image->binary, paths[i]))
            continue;
        if (elf_file_matches(&image->binary, module)) {
            free(wrong);
            return NULL;
        }
        if (i == 0)
            wrong = build_id_text(image->binary.build_id, image->binary.build_id_size);
        elf_file_close(&image->binary);
    }
    return wrong;
}

static void open_by_name(Image *image, const OptionList *folders)
{
    image->unverified = true;
    if (elf_file_open(&image->binary, image->module.path))
        return;
    TextList files = {0};
    folders_list_files(folders, &files);
    VECTOR_EACH (path, &files)
        if (!image->binary.elf && text_equal(path_basename(*path), path_basename(image->module.path)))
            elf_file_open(&image->binary, *path);
    text_list_deinit(&files);
}

static char *explain_lack(const Image *image, const char *wrong)
{
    const char *path = image->module.path;
    AUTO_FREE char *id = build_id_text(image->module.build_id, image->module.build_id_size);
    if (wrong && !image->debug.elf)
        return format_text("%s has changed since it was loaded (it had %s, and now has %s), so its names are not used; "
                           "give the old file's folder with --symbols",
                           path, id, wrong);
    if (!image->binary.elf && !image->debug.elf)
        return format_text("cannot read %s (%s); give a folder that holds a copy with --symbols", path, id);
    if (elf_file_has_dwarf(&image->binary) || elf_file_has_dwarf(&image->debug))
        return format_text("cannot read the debugging information of %s; if it is compressed with zstd, use zlib",
                           path);
    return format_text(
        "%s has no %s (%s): build it with -g, install its debug package (-dbgsym or -debuginfo), or give "
        "the folder of its debug file with --symbols",
        path, image->symbols.complete ? "line numbers" : "symbols", id);
}

static bool is_same_file(const RecordModule *a, const RecordModule *b)
{
    return a->build_id_size == b->build_id_size && memcmp(a->build_id, b->build_id, a->build_id_size) == 0 &&
           a->modified == b->modified && strcmp(a->path, b->path) == 0;
}

static Image *image_of(Symbolizer *symbolizer, const RecordModule *module, int pid)
{
    VECTOR_EACH (entry, &symbolizer->images)
        if (is_same_file(&(*entry)->module, module))
            return *entry;
    Image *image = *VECTOR_ADD(&symbolizer->images) = NEW(Image);
    image->module = *module;
    image->module.path = copy_text(module->path);
    AUTO_FREE char *wrong = NULL;
    if (module->build_id_size || module->modified)
        wrong = open_binary(image, pid);
    else
        open_by_name(image, symbolizer->folders);
    RecordModule found = image->unverified ? elf_file_as_module(&image->binary, module->path) : *module;
    if (!elf_file_has_dwarf(&image->binary))
        elf_file_find_debug(&image->debug, &image->binary, &found, symbolizer->folders);
    symbol_table_init(&image->symbols, &image->binary, &image->debug);
    image->dwarf = dwarf_index_create(image->debug.elf ? &image->debug : &image->binary);
    if (!image->dwarf)
        image->problem = explain_lack(image, wrong);
    return image;
}

static void describe(Image *image, const RecordModule *module, const RecordFrame *raw, FrameList *frames)
{
    Address offset = raw->pc - module->bias, instruction = offset - !raw->exact;
    const char *symbol = symbol_table_find(&image->symbols, instruction);
    size_t first = frames->count;
    if (image->dwarf)
        dwarf_index_describe(image->dwarf, instruction, symbol, frames);
    if (frames->count == first)
        name_frame(VECTOR_ADD(frames), symbol);
    for (Frame *frame = frames->items + first; frame < frames->items + frames->count; frame++) {
        frame->module = copy_text(module->path);
        frame->offset = offset;
        frame->address = raw->pc;
        frame->unloaded = module->unloaded;
        frame->unverified = image->unverified;
    }
}

bool symbolize_address(Symbolizer *symbolizer, const RecordModule *module, Address offset, bool exact,
                       FrameList *frames, TextList *notes)
{
    Image *image = image_of(symbolizer, module, 0);
    if (notes && image->problem)
        text_list_add_once(notes, copy_text(image->problem));
    size_t first = frames->count;
    describe(image, module, &(RecordFrame){.pc = module->bias + offset, .exact = exact}, frames);
    if (frames->count > first + 1 || frames->items[first].function || frames->items[first].file)
        return true;
    free(frames->items[--frames->count].module);
    return false;
}

bool symbolizer_find_function(Symbolizer *symbolizer, const RecordModule *module, const char *name, Address *address)
{
    const SymbolTable *table = &image_of(symbolizer, module, 0)->symbols;
    VECTOR_EACH (range, &table->ranges)
        if (text_equal(table->names.items[(uint32_t)range->value], name)) {
            *address = range->start;
            return true;
        }
    return false;
}

size_t symbolizer_segments(Symbolizer *symbolizer, const RecordModule *module, const Elf64_Phdr **segments)
{
    Image *image = image_of(symbolizer, module, 0);
    Elf *elf = image->binary.elf ? image->binary.elf : image->debug.elf;
    GElf_Phdr segment;
    image->segments.count = 0;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            *VECTOR_ADD(&image->segments) = segment;
    *segments = image->segments.items;
    return image->segments.count;
}

static bool is_system_header(const char *file)
{
    return text_after(file, "/usr/include/") || text_after(file, "/usr/lib/") || strstr(file, "/include/c++/");
}

static bool add_source(Frame *frame, const Image *image, TextList *notes)
{
    if (!frame->file || is_system_header(frame->file))
        return false;
    bool changed = false;
    frame->source =
        source_line(frame->file, frame->line, max_u64(image->binary.modified, image->debug.modified), &changed);
    if (changed)
        text_list_add_once(notes, format_text("%s is newer than the program, so its lines are not shown", frame->file));
    return frame->source || changed;
}

/* Nobody needs libc's symbols to see that it called main. */
static bool is_runtime(const char *path)
{
    return text_after(path_basename(path), "libc.so") || text_after(path_basename(path), "ld-linux") ||
           text_after(path_basename(path), "linux-vdso");
}

CallStack symbolize_stack(Symbolizer *symbolizer, const RecordStack *raw, const RecordModule *modules, int pid,
                          TextList *notes)
{
    CallStack stack = {.present = raw->present, .tid = raw->tid, .end = raw->end};
    stack.thread_name = raw->thread_name[0] ? copy_text(raw->thread_name) : NULL;
    bool has_source = false;
    for (const RecordFrame *frame = raw->frames; raw->present && frame < raw->frames + raw->count; frame++) {
        if (frame->function || frame->module == NO_MODULE) {
            Frame *added = VECTOR_ADD(&stack.frames);
            added->address = frame->pc;
            name_frame(added, frame->function);
            continue;
        }
        const RecordModule *module = &modules[frame->module];
        Image *image = image_of(symbolizer, module, pid);
        size_t first = stack.frames.count;
        describe(image, module, frame, &stack.frames);
        if (notes && image->problem && !is_runtime(module->path))
            text_list_add_once(notes, copy_text(image->problem));
        for (size_t i = first; notes && !has_source && i < stack.frames.count; i++)
            has_source = add_source(&stack.frames.items[i], image, notes);
    }
    return stack;
}
