#include "dotnet/loader_heaps.h"

#include <stdlib.h>

#include "dotnet/loader.h"

enum { SOS_JIT_MANAGERS = 27, SOS_CODE_HEAPS = 68 };
enum { HEAPS_INTERFACE = 13, HEAP_BLOCKS = 3, DOMAIN_ALLOCATOR, ALLOCATOR_HEAP_NAMES, ALLOCATOR_HEAPS };
enum { MAX_KINDS = 32, MAX_MANAGERS = 8, MAX_CODE_HEAPS = 64 * KIB };
enum { CODE_FROM_IL = 0, CODE_HEAP_LOADER = 0, CODE_HEAP_HOST, KIND_EXPLICIT_CONTROL = 1 };

typedef struct {
    Address address;
    uint32_t code_type;
    Address unused;
} SosJitManager;

typedef struct {
    uint32_t type;
    Range range; /* of a host heap; otherwise `start` is a loader heap */
} SosCodeHeap;

typedef struct {
    Runtime *runtime;
    LoaderHeaps *heaps;
    Index allocators;
    TextList names; /* of the heaps that each allocator has */
} Survey;

/* A block is reserved whole, and committed as it fills. */
static uint64_t committed_in(const Runtime *runtime, Range block)
{
    uint64_t bytes = 0;
    VECTOR_EACH (mapping, runtime->mappings)
        if (mapping->readable && mapping->range.start < block.end && block.start < mapping->range.end)
            bytes += min_u64(mapping->range.end, block.end) - max_u64(mapping->range.start, block.start);
    return bytes;
}

static void add_block(const Runtime *runtime, LoaderHeap *heap, Range block)
{
    uint64_t committed = committed_in(runtime, block);
    *VECTOR_ADD(&heap->blocks) = (LoaderBlock){block, committed};
    heap->reserved += block.end - block.start;
    heap->committed += committed;
}

static void add_blocks(Runtime *runtime, LoaderHeap *heap, Address address, uint32_t kind)
{
    VisitList blocks = {0};
    (void)SOS_LATER_CALL(runtime, HEAPS_INTERFACE, HEAP_BLOCKS, VALUE(address), VALUE(kind), VISITOR(&blocks));
    VECTOR_EACH (block, &blocks)
        add_block(runtime, heap, (Range){block->words[0], block->words[0] + block->words[1]});
    free(blocks.items);
}

static void keep(Survey *survey, LoaderHeap heap, const char *name)
{
    heap.name = heap.blocks.count ? copy_text(name) : NULL;
    if (heap.blocks.count)
        *VECTOR_ADD(survey->heaps) = heap;
}

static void add_allocator(Survey *survey, const char *owner, Address owner_address, Address allocator)
{
    Address addresses[MAX_KINDS];
    uint32_t kinds[MAX_KINDS], count;
    size_t seen = survey->allocators.count;
    if (!allocator || index_intern(&survey->allocators, allocator, seen) != seen ||
        !SOS_LATER_CALL(survey->runtime, HEAPS_INTERFACE, ALLOCATOR_HEAPS, VALUE(allocator), VALUE(MAX_KINDS),
                        OUT(&addresses), OUT(&kinds), OUT(&count)))
        return;
    for (size_t i = 0; i < min_u64(count, survey->names.count); i++) {
        LoaderHeap heap = {owner, .owner_address = owner_address, .allocator = allocator};
        if (addresses[i])
            add_blocks(survey->runtime, &heap, addresses[i], kinds[i]);
        keep(survey, heap, survey->names.items[i]);
    }
}

static void add_domain(Survey *survey, const char *owner, Address domain)
{
    Address allocator;
    if (domain && SOS_LATER_CALL(survey->runtime, HEAPS_INTERFACE, DOMAIN_ALLOCATOR, VALUE(domain), OUT(&allocator)))
        add_allocator(survey, owner, domain, allocator);
}

static void add_code_heaps(Survey *survey, Address manager)
{
    Runtime *runtime = survey->runtime;
    uint32_t count;
    if (!SOS_CALL(runtime, SOS_CODE_HEAPS, VALUE(manager), VALUE(0), VALUE(0), OUT(&count)) || count == 0)
        return;
    count = (uint32_t)min_u64(count, MAX_CODE_HEAPS);
    AUTO_FREE SosCodeHeap *list = allocate(count, sizeof *list);
    if (!SOS_CALL(runtime, SOS_CODE_HEAPS, VALUE(manager), VALUE(count), OUT_ARRAY(list, count), VALUE(0)))
        return;
    for (size_t i = 0; i < count; i++) {
        LoaderHeap heap = {"JIT Manager", .owner_address = manager};
        if (list[i].type == CODE_HEAP_LOADER)
            add_blocks(runtime, &heap, list[i].range.start, KIND_EXPLICIT_CONTROL);
        else if (list[i].type == CODE_HEAP_HOST && list[i].range.end > list[i].range.start)
            add_block(runtime, &heap, list[i].range);
        keep(survey, heap, list[i].type == CODE_HEAP_HOST ? "HostCodeHeap" : "LoaderCodeHeap");
    }
}

static void add_code(Survey *survey)
{
    SosJitManager managers[MAX_MANAGERS];
    if (!SOS_CALL(survey->runtime, SOS_JIT_MANAGERS, VALUE(MAX_MANAGERS), OUT(&managers), VALUE(0)))
        return;
    for (size_t i = 0; i < MAX_MANAGERS; i++)
        if (managers[i].address && managers[i].code_type == CODE_FROM_IL)
            add_code_heaps(survey, managers[i].address);
}

static bool read_names(Survey *survey)
{
    uint64_t names[MAX_KINDS];
    uint32_t count;
    if (!SOS_LATER_CALL(survey->runtime, HEAPS_INTERFACE, ALLOCATOR_HEAP_NAMES, VALUE(MAX_KINDS), OUT(&names),
                        OUT(&count)))
        return false;
    for (size_t i = 0; i < min_u64(count, MAX_KINDS); i++)
        *VECTOR_ADD(&survey->names) = dac_text(survey->runtime->dac, names[i]);
    return true;
}

Error *loader_heaps_read(Runtime *runtime, LoaderHeaps *heaps)
{
    Survey survey = {runtime, .heaps = heaps};
    *heaps = (LoaderHeaps){0};
    if (!read_names(&survey))
        return runtime_error(runtime, "this runtime does not list its loader heaps");
    add_domain(&survey, "System Domain", loader_system_domain(runtime));
    AddressList domains = runtime_list(runtime, SOS_DOMAIN_LIST, 0);
    VECTOR_EACH (domain, &domains)
        add_domain(&survey, "Domain 1", *domain);
    const AddressList *modules = loader_modules(runtime);
    VECTOR_EACH (address, modules) {
        const LoadedModule *module = loader_module(runtime, *address);
        if (module)
            add_allocator(&survey, "Collectible", module->data.loader_allocator, module->data.loader_allocator);
    }
    add_code(&survey);
    free(domains.items);
    index_deinit(&survey.allocators);
    text_list_deinit(&survey.names);
    return dac_failure(runtime->dac) ? error_create(0, "%s", dac_failure(runtime->dac)) : NULL;
}

void loader_heaps_deinit(LoaderHeaps *heaps)
{
    VECTOR_EACH (heap, heaps) {
        free(heap->name);
        free(heap->blocks.items);
    }
    free(heaps->items);
}
