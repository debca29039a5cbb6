#include "heap/glibc/identity.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "heap/glibc/arenas.h"

enum { MAX_CONSTANT_BYTES = 4 * MIB, TABLE_REACH = 16 * KIB, MAX_SUSPECTS = 8 };

typedef struct {
    const char *name;
    const char *file;     /* how the name of its library begins */
    const char *function; /* that only it has, for when it is linked in */
} Allocator;

static const Allocator allocators[] = {
    {"jemalloc", "/libjemalloc", "mallctl"},
    {"tcmalloc", "/libtcmalloc", "tc_malloc"},
    {"mimalloc", "/libmimalloc", "mi_malloc"},
    {"the allocator of TBB", "/libtbbmalloc", "scalable_malloc"},
    {"snmalloc", "/libsnmalloc", "sn_malloc"},
    {"hardened_malloc", "/libhardened_malloc", "h_malloc"},
    {"the allocator of AddressSanitizer", "/libasan", "__asan_init"},
    {"the allocator of ThreadSanitizer", "/libtsan", "__tsan_init"},
    {"musl's malloc", "/ld-musl", "__init_ssp"},
    {"musl's malloc", "musl/libc.so", "__init_ssp"},
};

static const Allocator *allocator_by_file(const RecordModule *module)
{
    const char *found;
    for (size_t i = 0; i < COUNT_OF(allocators); i++)
        if ((found = strstr(module->path, allocators[i].file)) && !strchr(found + strlen(allocators[i].file), '/'))
            return &allocators[i];
    return NULL;
}

/* 0 if the module does not define it. */
static Address function_in(const Scene *scene, const RecordModule *module, const char *name)
{
    Address offset;
    return image_find_function(symbolizer_image(scene->symbolizer, module, scene->view), name, &offset)
               ? module->bias + offset
               : 0;
}

static const Allocator *allocator_in(const Scene *scene, const RecordModule *module)
{
    const Allocator *allocator = allocator_by_file(module);
    for (size_t i = 0; !allocator && i < COUNT_OF(allocators); i++)
        if (function_in(scene, module, allocators[i].function))
            allocator = &allocators[i];
    return allocator;
}

static Error *refuse(const Allocator *allocator, const RecordModule *module)
{
    return error_create(
        0, "cannot read the heap: the program uses %s, in %s; only glibc's malloc and inquest's own are read",
        allocator ? allocator->name : "a malloc of its own", module->path);
}

static bool is_libc(const RecordModule *module)
{
    const char *name = path_basename(module->path);
    return text_after(name, "libc.so.6") || text_after(name, "libc-2.");
}

/* Where the loader has put the addresses of the functions that libc calls: around the start of its writable data. */
static Range linkage_table(const Scene *scene, const RecordModule *libc)
{
    VECTOR_EACH (mapping, &scene->mappings)
        if (mapping->writable && range_holds(libc->range, mapping->range.start))
            return (Range){mapping->range.start - TABLE_REACH, mapping->range.start + PAGE_BYTES};
    return (Range){0};
}

/* The module whose malloc or free libc itself calls, if that is another. One that is merely loaded does not count. */
static const RecordModule *find_replacement(const GlibcHeap *heap)
{
    const Scene *scene = &heap->subject->scene;
    Range table = linkage_table(scene, heap->module);
    size_t suspects = 0;
    for (Address page = table.start; page < table.end; page += PAGE_BYTES) {
        uint64_t words[PAGE_BYTES / sizeof(uint64_t)];
        size_t count = target_read(scene->target, page, words, sizeof words) / sizeof *words;
        for (size_t i = 0; i < count && suspects < MAX_SUSPECTS; i++) {
            const RecordModule *module = scene_module_at(scene, words[i]);
            const Mapping *mapping = mappings_find(&scene->mappings, words[i]);
            if (!module || module == heap->module || !mapping || mapping->writable ||
                text_after(path_basename(module->path), "ld-") || text_equal(module->path, VDSO_NAME))
                continue;
            if (allocator_by_file(module) || words[i] == function_in(scene, module, "malloc") ||
                words[i] == function_in(scene, module, "free"))
                return module;
            suspects++;
        }
    }
    return NULL;
}

/* A replacement that we do not know may only count or trace, and pass the calls on. */
static Error *check_replacement(GlibcHeap *heap)
{
    const RecordModule *module = heap->is_static ? NULL : find_replacement(heap);
    const Allocator *allocator = module ? allocator_in(&heap->subject->scene, module) : NULL;
    if (allocator || (module && arenas_are_unused(heap)))
        return refuse(allocator, module);
    if (module) {
        *VECTOR_ADD(&heap->provider.notes) =
            format_text("%s replaces malloc; only the blocks that it has taken from glibc are seen", module->path);
        heap_provider_falls_short(&heap->provider, "another malloc stands between the program and glibc's");
    }
    return NULL;
}

static unsigned version_in(const void *bytes, size_t size)
{
    static const char banner[] = " release version 2.";
    const char *found = bytes ? memmem(bytes, size, banner, strlen(banner)) : NULL;
    char digits[4] = "";
    uint64_t version;
    if (!found)
        return 0;
    found += strlen(banner);
    memcpy(digits, found, min_u64(sizeof digits - 1, size - (size_t)(found - (const char *)bytes)));
    return text_number(digits, 10, &version) ? (unsigned)version : 0;
}

/* From the text that libc prints when it is run. A core leaves that to the file. */
static unsigned read_version(const Scene *scene, const RecordModule *libc)
{
    unsigned version = 0;
    if (target_is_live(scene->target)) {
        AUTO_FREE char *bytes = allocate(MAX_CONSTANT_BYTES, 1);
        size_t size = min_u64(libc->range.end - libc->range.start, MAX_CONSTANT_BYTES);
        return version_in(bytes, target_read(scene->target, libc->range.start, bytes, size));
    }
    const Elf64_Phdr *segments;
    for (size_t i = symbolizer_segments(scene->symbolizer, libc, &segments); i-- > 0 && !version;)
        version = version_in(symbolizer_contents(scene->symbolizer, libc, 0, segments[i].p_vaddr, segments[i].p_filesz),
                             segments[i].p_filesz);
    return version;
}

static Error *explain_no_arena(const GlibcHeap *heap)
{
    if (heap->version && (heap->version < OLDEST_GLIBC || heap->version > NEWEST_GLIBC))
        return error_create(0, "cannot read the heap of glibc 2.%u; the versions from 2.%d to 2.%d are known",
                            heap->version, OLDEST_GLIBC, NEWEST_GLIBC);
    return error_create(0, "cannot read the heap: the state of malloc in %s is damaged, of an unknown version%s",
                        heap->module->path, target_is_live(heap->subject->target) ? "" : ", or not in this core");
}

/* With dlmopen there are several. The program's own is loaded first, and so lies highest. */
static void choose_libc(GlibcHeap *heap)
{
    VECTOR_EACH (module, &heap->subject->scene.modules.records) {
        if (is_libc(module) && heap->module)
            text_list_add_once(&heap->provider.notes,
                               copy_text("libc is loaded more than once; only the heap of one copy is read"));
        heap->module = is_libc(module) ? module : heap->module;
    }
}

static Error *establish_static(GlibcHeap *heap)
{
    const Scene *scene = &heap->subject->scene;
    VECTOR_EACH (module, &scene->modules.records)
        if (allocator_by_file(module))
            return refuse(allocator_by_file(module), module);
    if (scene->modules.program == NO_MODULE)
        return NULL;
    const RecordModule *program = &scene->modules.records.items[scene->modules.program];
    Address arena = arenas_find_main(heap, program);
    if (arena) {
        heap->module = program;
        heap->is_static = true;
        return arenas_read(heap, arena);
    }
    const Allocator *allocator = allocator_in(scene, program);
    return allocator || function_in(scene, program, "malloc") ? refuse(allocator, program) : NULL;
}

Error *identity_establish(GlibcHeap *heap)
{
    choose_libc(heap);
    if (!heap->module)
        return establish_static(heap);
    heap->version = read_version(&heap->subject->scene, heap->module);
    Address arena = !heap->version || heap->version >= OLDEST_GLIBC ? arenas_find_main(heap, heap->module) : 0;
    Error *error = arena ? arenas_read(heap, arena) : explain_no_arena(heap);
    return error ? error : check_replacement(heap);
}
