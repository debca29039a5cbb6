#include "symbols/symbolizer.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/index.h"
#include "base/system.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/elf/servers.h"
#include "symbols/source.h"

struct Symbolizer {
    const OptionList *folders;
    ImageSources *sources;
    VECTOR(Image *) images;
    SourceFiles source_files;
    ManagedSymbolizer *managed;
    VECTOR(ManagedPlace *) places;
    Index place_index;
};

void symbols_set_progress(void (*report)(const char *line))
{
    servers_set_progress(report);
}

Symbolizer *symbolizer_create(const OptionList *folders)
{
    Symbolizer *symbolizer = NEW(Symbolizer);
    symbolizer->folders = folders;
    symbolizer->sources = image_sources_create(folders);
    symbolizer->managed = managed_symbolizer_create(folders);
    return symbolizer;
}

const OptionList *symbolizer_folders(const Symbolizer *symbolizer)
{
    return symbolizer->folders;
}

void symbolizer_destroy(Symbolizer *symbolizer)
{
    VECTOR_EACH (image, &symbolizer->images)
        image_destroy(*image);
    free(symbolizer->images.items);
    image_sources_destroy(symbolizer->sources);
    source_files_deinit(&symbolizer->source_files);
    managed_symbolizer_destroy(symbolizer->managed);
    VECTOR_EACH (place, &symbolizer->places) {
        free((char *)(*place)->function);
        free((char *)(*place)->module.name);
        free(*place);
    }
    free(symbolizer->places.items);
    index_deinit(&symbolizer->place_index);
    free(symbolizer);
}

static Image *known_image(const Symbolizer *symbolizer, const RecordModule *module)
{
    VECTOR_EACH (image, &symbolizer->images)
        if (image_is_of(*image, module))
            return *image;
    return NULL;
}

bool symbolizer_has_image(const Symbolizer *symbolizer, const RecordModule *module)
{
    return known_image(symbolizer, module) != NULL;
}

Image *symbolizer_image(Symbolizer *symbolizer, const RecordModule *module, int pid)
{
    Image *image = known_image(symbolizer, module);
    return image ? image : (*VECTOR_ADD(&symbolizer->images) = image_create(symbolizer->sources, module, pid));
}

/* Gives the frames from `first` on their place in the module and the process. */
static void place_frames(FrameList *frames, size_t first, const RecordModule *module, Address offset)
{
    for (Frame *frame = frames->items + first; frame < frames->items + frames->count; frame++) {
        frame->module = copy_text(module->path);
        frame->offset = offset;
        frame->address = module->bias + offset;
        frame->unloaded = module->unloaded;
    }
}

bool symbolize_address(Symbolizer *symbolizer, const RecordModule *module, Address offset, bool exact,
                       FrameList *frames, TextList *notes)
{
    size_t first = frames->count;
    image_describe(symbolizer_image(symbolizer, module, 0), offset - !exact, frames, notes);
    if (frames->count == first + 1 && !frames->items[first].function && !frames->items[first].file)
        frames->count = first;
    place_frames(frames, first, module, offset);
    return frames->count > first;
}

bool symbolizer_find_function(Symbolizer *symbolizer, const RecordModule *module, const char *name, Address *address)
{
    return image_find_function(symbolizer_image(symbolizer, module, 0), name, address);
}

size_t symbolizer_segments(Symbolizer *symbolizer, const RecordModule *module, const Elf64_Phdr **segments)
{
    return image_segments(symbolizer_image(symbolizer, module, 0), segments);
}

const uint8_t *symbolizer_contents(Symbolizer *symbolizer, const RecordModule *module, int pid, Address address,
                                   size_t size)
{
    return image_contents(symbolizer_image(symbolizer, module, pid), address, size);
}

static bool is_system_header(const char *file)
{
    return text_after(file, "/usr/include/") || text_after(file, "/usr/lib/") || strstr(file, "/include/c++/");
}

static bool add_source(Symbolizer *symbolizer, Frame *frame, uint64_t built, TextList *notes)
{
    if (!frame->file || is_system_header(frame->file))
        return false;
    bool changed = false;
    frame->source = source_line(&symbolizer->source_files, frame->file, frame->line, built, &changed);
    if (changed)
        text_list_add_once(notes, format_text("%s is newer than the program, so its lines are not shown", frame->file));
    return frame->source || changed;
}

const ManagedPlace *symbolizer_keep_place(Symbolizer *symbolizer, const ManagedPlace *place)
{
    uint64_t hash =
        hash_text(hash_text(hash_word(place->token, place->il_offset), place->function), place->module.name);
    size_t index = index_intern(&symbolizer->place_index, hash_bytes(hash, place->module.mvid, MVID_BYTES),
                                symbolizer->places.count);
    if (index < symbolizer->places.count)
        return symbolizer->places.items[index];
    ManagedPlace *kept = *VECTOR_ADD(&symbolizer->places) = NEW(ManagedPlace);
    *kept = *place;
    kept->function = copy_text(place->function);
    kept->module.name = copy_text(place->module.name);
    return kept;
}

/* The assembly's path as we can open it. Its time is 0 if there is no such file. */
static char *assembly_path(const char *path, int pid, uint64_t *time)
{
    AUTO_FREE char *inner = pid && path[0] == '/' ? format_text("/proc/%d/root%s", pid, path) : NULL;
    struct stat ours, theirs;
    bool is_here = stat(path, &ours) == 0;
    bool differs = inner && stat(inner, &theirs) == 0 &&
                   (!is_here || ours.st_ino != theirs.st_ino || ours.st_dev != theirs.st_dev);
    *time = differs ? modified_nanoseconds(&theirs) : is_here ? modified_nanoseconds(&ours) : 0;
    return copy_text(differs ? inner : path);
}

/* The framework comes without PDBs, which is not worth a note. Returns the time of the assembly. */
static uint64_t describe_managed(Symbolizer *symbolizer, const ManagedPlace *place, int pid, Frame *frame,
                                 TextList *notes)
{
    frame->function = copy_text(place->function);
    frame->module = copy_text(place->module.name);
    frame->managed = true;
    frame->token = place->module.name ? place->token : 0;
    frame->il_offset = place->il_offset;
    memcpy(frame->mvid, place->module.mvid, MVID_BYTES);
    if (!place->module.name || place->il_offset == NO_IL_OFFSET)
        return 0;
    uint64_t time;
    AUTO_FREE char *path = assembly_path(place->module.name, pid, &time);
    ManagedModule module = place->module;
    module.name = path;
    CLEANUP(frame_deinit) Frame found = {0};
    CLEANUP(text_list_deinit) TextList unwanted = {0};
    symbolize_managed(symbolizer->managed, &module, place->token, place->il_offset, &found,
                      notes && !frame_is_system(frame) ? notes : &unwanted);
    frame->file = copy_text(found.file);
    frame->line = found.line;
    return time;
}

char *symbolizer_local_name(Symbolizer *symbolizer, const Frame *frame, int pid, uint32_t slot)
{
    if (!frame->token || frame->il_offset == NO_IL_OFFSET)
        return NULL;
    uint64_t time;
    AUTO_FREE char *path = assembly_path(frame->module, pid, &time);
    ManagedPlace place = {NULL, {path, .has_mvid = true}, frame->token, frame->il_offset};
    memcpy(place.module.mvid, frame->mvid, MVID_BYTES);
    return managed_local_name(symbolizer->managed, &place, slot);
}

bool is_runtime_library(const char *path)
{
    const char *name = path_basename(path);
    return text_after(name, "libc.so") || text_after(name, "libstdc++.so") || text_after(name, "ld-linux") ||
           text_after(name, "linux-vdso");
}

/* Nobody needs libc's symbols to see that it called main, or those of libstdc++ to see that it started a thread. */
CallStack symbolize_stack(Symbolizer *symbolizer, const RecordStack *raw, const RecordModule *modules, int pid,
                          TextList *notes)
{
    CallStack stack = {.present = raw->present, .tid = raw->tid, .end = raw->end};
    stack.thread_name = raw->thread_name[0] ? copy_text(raw->thread_name) : NULL;
    bool has_source = false;
    for (const RecordFrame *frame = raw->frames; raw->present && frame < raw->frames + raw->count; frame++) {
        if (frame->managed) {
            Frame *added = VECTOR_ADD(&stack.frames);
            added->address = frame->pc;
            added->gap = frame->gap;
            uint64_t built = describe_managed(symbolizer, frame->managed, pid, added, notes);
            has_source = has_source || (notes && add_source(symbolizer, added, built, notes));
            continue;
        }
        if (frame->function || frame->module == NO_MODULE) {
            Frame *added = VECTOR_ADD(&stack.frames);
            added->address = frame->pc;
            added->gap = frame->gap;
            name_frame(added, frame->function);
            continue;
        }
        const RecordModule *module = &modules[frame->module];
        Image *image = symbolizer_image(symbolizer, module, pid);
        size_t first = stack.frames.count;
        Address offset = frame->pc - module->bias;
        image_describe(image, offset - !frame->exact, &stack.frames,
                       notes && !is_runtime_library(module->path) && !is_part_of_dotnet(module->path) ? notes : NULL);
        place_frames(&stack.frames, first, module, offset);
        if (frame->gap.frames == UNCOUNTED_FRAMES)
            stack.frames.items[stack.frames.count - 1].gap = frame->gap;
        if (notes && stack.frames.items[first].unverified)
            text_list_add_once(notes,
                               format_text("the names in %s are unverified: no build ID or exact time shows that "
                                           "the file that was found is the one that was loaded",
                                           module->path));
        for (size_t i = first; notes && !has_source && !is_runtime_library(module->path) && i < stack.frames.count; i++)
            has_source = add_source(symbolizer, &stack.frames.items[i], image_time(image), notes);
    }
    return stack;
}
