#include "code/regions.h"

#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "base/text.h"
#include "code/body.h"
#include "dotnet/loader_heaps.h"
#include "dotnet/method_code.h"

enum { METHOD_ALIGNMENT = 4, MAX_WALKED_BYTES = GIB };

const char *const code_region_kind_names[] = {"native", "precompiled", "JIT", "stubs", "other"};

/* gcore does not say which of a file's mappings are executable. */
static bool is_executable(const Scene *scene, const Mapping *mapping)
{
    const RecordModule *module = scene_module_at(scene, mapping->range.end - 1);
    if (mapping->executable || !module || target_is_live(scene->target))
        return mapping->executable;
    const Elf64_Phdr *segments;
    size_t count = symbolizer_segments(scene->symbolizer, module, &segments);
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++)
        if ((segment->p_flags & PF_X) && range_holds(mapping->range, module->bias + segment->p_vaddr))
            return true;
    return false;
}

static const LoaderHeap *heap_at(const LoaderHeaps *heaps, Range range)
{
    VECTOR_EACH (heap, heaps)
        VECTOR_EACH (block, &heap->blocks)
            if (block->range.start < range.end && range.start < block->range.end)
                return heap;
    return NULL;
}

static CodeRegion classify(const Scene *scene, const LoaderHeaps *heaps, const Mapping *mapping)
{
    const RecordModule *module = scene_module_at(scene, mapping->range.start);
    const LoaderHeap *heap = module ? NULL : heap_at(heaps, mapping->range);
    const char *suffix = strrchr(mapping->path, '.');
    if (module)
        return (CodeRegion){REGION_MODULE, .name = copy_text(module->path)};
    if (heap)
        return (CodeRegion){strstr(heap->name, "CodeHeap") && text_equal(heap->owner, "JIT Manager") ? REGION_COMPILED
                                                                                                     : REGION_STUBS,
                            .name = copy_text(heap->name)};
    bool is_assembly = scene->runtime && suffix && text_equal(suffix, ".dll");
    return (CodeRegion){is_assembly ? REGION_PRECOMPILED : REGION_OTHER,
                        .name = copy_text(*mapping->path ? mapping->path : "anonymous memory")};
}

static void add_mapping(CodeRegions *regions, CodeRegion fresh, const Mapping *mapping)
{
    CodeRegion *region = NULL;
    VECTOR_EACH (known, regions)
        if (known->kind == fresh.kind && *mapping->path && text_equal(known->name, fresh.name))
            region = known;
    if (region)
        free(fresh.name);
    else
        *(region = VECTOR_ADD(regions)) = fresh;
    *VECTOR_ADD(&region->ranges) = mapping->range;
    region->size += mapping->range.end - mapping->range.start;
    region->is_writable |= mapping->writable;
}

CodeRegions code_regions_read(Subject *subject)
{
    const Scene *scene = &subject->scene;
    CLEANUP(loader_heaps_deinit) LoaderHeaps heaps = {0};
    Runtime *runtime;
    Error *error = scene->runtime ? subject_runtime(subject, &runtime) : NULL;
    if (scene->runtime && !error)
        error = loader_heaps_read(scene->runtime, &heaps);
    if (error)
        text_list_add_once(&subject->notes, format_text(".NET's heaps of code have no names: %s", error->message));
    error_destroy(error);
    CodeRegions regions = {0};
    VECTOR_EACH (mapping, &scene->mappings)
        if (is_executable(scene, mapping))
            add_mapping(&regions, classify(scene, &heaps, mapping), mapping);
    return regions;
}

void code_regions_deinit(CodeRegions *regions)
{
    VECTOR_EACH (region, regions) {
        free(region->name);
        free(region->ranges.items);
    }
    free(regions->items);
}

static const char *tier_of(Runtime *runtime, MethodCode code)
{
    CodeVersions versions = method_versions(runtime, code.descriptor);
    const char *tier = NULL;
    VECTOR_EACH (version, &versions)
        tier = version->code == code.range.start ? version->tier : tier;
    free(versions.items);
    return tier;
}

/* The word before a compiled method points to its header, so the runtime is asked only after a pointer. */
static void add_compiled(const Scene *scene, Range range, Occupants *occupants)
{
    size_t size = min_u64(range.end - range.start, MAX_WALKED_BYTES);
    AUTO_FREE uint8_t *bytes = allocate(size, 1);
    size = code_read(scene, range.start, bytes, size);
    for (size_t at = sizeof(Address); at < size && !progress_is_cancelled(); at += METHOD_ALIGNMENT) {
        Address header;
        memcpy(&header, bytes + at - sizeof header, sizeof header);
        MethodCode code = mappings_find(&scene->mappings, header) ? method_code_at(scene->runtime, range.start + at)
                                                                  : (MethodCode){0};
        if (code.range.start != range.start + at || code.range.end <= code.range.start)
            continue;
        *VECTOR_ADD(occupants) = (Occupant){code.range, code.descriptor, tier_of(scene->runtime, code)};
        at = align_up(code.range.end - range.start, METHOD_ALIGNMENT);
    }
}

static void add_native(const Scene *scene, Range range, Occupants *occupants)
{
    range.end = min_u64(range.end, range.start + MAX_WALKED_BYTES);
    for (Address at = range.start; at < range.end && !progress_is_cancelled();) {
        const char *symbol;
        Range part = function_part_at(scene, at, &symbol);
        if (part.start == at && part.end > at)
            *VECTOR_ADD(occupants) = (Occupant){.range = part};
        at = max_u64(at + 1, part.end);
    }
}

Occupants code_region_occupants(Subject *subject, const CodeRegion *region)
{
    Occupants occupants = {0};
    VECTOR_EACH (range, &region->ranges) {
        if (region->kind == REGION_COMPILED)
            add_compiled(&subject->scene, *range, &occupants);
        else if (region->kind == REGION_MODULE)
            add_native(&subject->scene, *range, &occupants);
    }
    return occupants;
}
