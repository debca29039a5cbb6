#include "target/modules.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "base/text.h"
#include "layout/build_id.h"
#include "target/core.h"

enum { MAX_MODULE_SEGMENTS = 64, MAX_NOTES_BYTES = 4 * KIB };

static void read_build_id(const Target *target, const Elf64_Phdr *segment, RecordModule *module)
{
    uint8_t notes[MAX_NOTES_BYTES];
    size_t size = target_read(target, module->bias + segment->p_vaddr, notes, min_u64(segment->p_filesz, sizeof notes));
    build_id_from_notes(notes, size, segment->p_align, module);
}

static ModuleLayout lay_out(const Target *target, const Elf64_Phdr *segments, size_t count, RecordModule *module)
{
    ModuleLayout layout = {0};
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        Range range = {module->bias + segment->p_vaddr, module->bias + segment->p_vaddr + segment->p_memsz};
        if (segment->p_type == PT_LOAD)
            layout.range = range_union(layout.range, range);
        else if (segment->p_type == PT_DYNAMIC)
            layout.dynamic = range;
        else if (segment->p_type == PT_GNU_RELRO)
            layout.sealed = range;
        else if (segment->p_type == PT_GNU_EH_FRAME)
            layout.frame_index = range.start;
        else if (segment->p_type == PT_NOTE && !module->build_id_size) {
            read_build_id(target, segment, module);
            layout.notes = module->build_id_size ? range : (Range){0};
        }
    }
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++)
        if (segment->p_type == PT_LOAD && layout.frame_index - module->bias - segment->p_vaddr < segment->p_filesz)
            layout.frame_segment = *segment;
    return layout;
}

/* A program may also map an ELF file as data. Then its code is not executable where the headers say. */
static bool is_loaded(const MappingList *mappings, const Mapping *first, const Elf64_Phdr *segments, size_t count,
                      Address bias)
{
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        const Mapping *there = mappings_find(mappings, bias + segment->p_vaddr);
        if (segment->p_type == PT_LOAD && segment->p_filesz > 0 && (segment->p_flags & PF_W) &&
            (!there || there == first))
            return there && first->writable;
    }
    return true;
}

static char *path_of(const Mapping *mapping, bool is_vdso)
{
    return is_vdso ? copy_text(VDSO_NAME)
                   : copy_text_prefix(mapping->path, path_unmarked_length(mapping->path, strlen(mapping->path)));
}

/* Without a build ID, only the time of the very file that is mapped tells it from another. */
static uint64_t time_of(const Target *target, const Mapping *mapping)
{
    if (target_is_file(target))
        return target_core(target)->time;
    AUTO_FREE char *path = format_text("/proc/%d/root%s", target_view(target), mapping->path);
    struct stat status;
    return target_is_live(target) && stat(path, &status) == 0 && status.st_ino == mapping->inode
               ? modified_nanoseconds(&status)
               : 0;
}

static void add_module(const Target *target, const MappingList *mappings, const Mapping *mapping, bool is_vdso,
                       ModuleList *modules)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_MODULE_SEGMENTS];
    if (target_read(target, mapping->range.start, &header, sizeof header) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        (header.e_type != ET_DYN && header.e_type != ET_EXEC))
        return;
    size_t count = target_read(target, mapping->range.start + header.e_phoff, segments,
                               min_u64(header.e_phnum, MAX_MODULE_SEGMENTS) * sizeof *segments) /
                   sizeof *segments;
    const Elf64_Phdr *first = segments;
    while (first < segments + count && first->p_type != PT_LOAD)
        first++;
    if (first == segments + count)
        return;
    RecordModule module = {.bias = mapping->range.start + first->p_offset - first->p_vaddr};
    ModuleLayout layout = lay_out(target, segments, count, &module);
    bool overlaps =
        modules->layouts.count > 0 && modules->layouts.items[modules->layouts.count - 1].range.end > layout.range.start;
    if (overlaps || layout.range.start >= layout.range.end ||
        !is_loaded(mappings, mapping, segments, count, module.bias))
        return;
    module.range = layout.range;
    module.path = path_of(mapping, is_vdso);
    module.modified = module.build_id_size ? 0 : time_of(target, mapping);
    *VECTOR_ADD(&modules->records) = module;
    *VECTOR_ADD(&modules->layouts) = layout;
}

void modules_list(const Target *target, const MappingList *mappings, ModuleList *modules)
{
    *modules = (ModuleList){0};
    Address vdso = target_auxiliary(target, AT_SYSINFO_EHDR);
    VECTOR_EACH (mapping, mappings) {
        bool is_file = mapping->path[0] == '/' && !mapping_is_device(mapping) && !mapping->shared;
        bool is_vdso = vdso && mapping->range.start == vdso;
        if (mapping->readable && mapping->offset == 0 && (is_file || is_vdso))
            add_module(target, mappings, mapping, is_vdso, modules);
    }
    modules->program = modules_at(modules, target_auxiliary(target, AT_ENTRY));
}

void modules_deinit(ModuleList *modules)
{
    VECTOR_EACH (module, &modules->records)
        free((char *)module->path);
    free(modules->records.items);
    free(modules->layouts.items);
}

int modules_at(const ModuleList *modules, Address address)
{
    const ModuleLayout *layout = ranges_find(modules->layouts.items, modules->layouts.count, sizeof *layout, address);
    return layout ? (int)(layout - modules->layouts.items) : NO_MODULE;
}
