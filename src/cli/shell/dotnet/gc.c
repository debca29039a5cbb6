/* The commands about the generations and regions of the managed heap. */
#include "cli/shell/dotnet/gc.h"

#include <stdlib.h>
#include <strings.h>

#include "dotnet/sync_blocks.h"
#include "heap/managed/pins.h"

Error *managed_heap_for_command(Shell *shell, Heap **heap)
{
    Error *error = shell_heap_of(shell, HEAP_MANAGED, heap);
    if (!error)
        pass_on_doubts(shell, *heap);
    return error;
}

static void write_region(Sheet *sheet, const GcRegion *region)
{
    SHEET_ROW(sheet, NUMBER(region->heap), ADDRESS(region->address), ADDRESS(region->objects.start),
              ADDRESS(region->objects.end), ADDRESS(region->memory.end),
              NUMBER(region->objects.end - region->objects.start), NUMBER(region->memory.end - region->memory.start),
              TEXT(generation_names[region->generation].key), TEXT(generation_names[region->generation].title));
}

static int compare_regions(const void *a, const void *b)
{
    const GcRegion *left = a, *right = b;
    return left->heap != right->heap               ? (left->heap > right->heap ? 1 : -1)
           : left->generation != right->generation ? (int)left->generation - (int)right->generation
                                                   : (left->memory.start > right->memory.start ? 1 : -1);
}

/* It needs no walk, so it is quick, and works on a damaged heap. */
Error *shell_write_regions(Shell *shell)
{
    static const Column columns[] = {{"heap", "heap", 4},
                                     {"segment", "segment", 16},
                                     {"begin", "begin", 16},
                                     {"allocated", "allocated", 16},
                                     {"committed", "committed", 16},
                                     {"allocated_bytes", "allocated size", 14},
                                     {"committed_bytes", "committed size", 14},
                                     {"generation", NULL, 0},
                                     {NULL, "part", 0},
                                     {0}};
    Runtime *runtime;
    CLEANUP(gc_layout_deinit) GcLayout layout = {0};
    Error *error = subject_runtime(&shell->subject, &runtime);
    if (error || (error = gc_layout_read(runtime, &layout)))
        return error;
    if (layout.is_collecting)
        text_list_add_once(&shell->subject.notes, copy_text(HEAP_IN_FLUX));
    if (layout.regions.count > 0)
        qsort(layout.regions.items, layout.regions.count, sizeof(GcRegion), compare_regions);
    Sheet *sheet = &shell->sheet;
    uint64_t allocated = 0, committed = 0;
    sheet_field(sheet, "collector", "GC mode", TEXT(layout.is_server ? "server" : "workstation"));
    sheet_field(sheet, "heap_count", "Number of GC Heaps", NUMBER(layout.queues.count));
    sheet_table(sheet, "regions", columns);
    VECTOR_EACH (region, &layout.regions) {
        if (region->generation == GENERATION_SPARE)
            continue;
        write_region(sheet, region);
        allocated += region->objects.end - region->objects.start;
        committed += region->memory.end - region->memory.start;
    }
    sheet_end(sheet);
    sheet_field(sheet, "allocated_bytes", "GC Allocated Heap Size", NUMBER(allocated));
    sheet_field(sheet, "committed_bytes", "GC Committed Heap Size", NUMBER(committed));
    return NULL;
}

Error *generation_places(Heap *heap, const char *name, Places *places)
{
    const GcLayout *layout = managed_layout(heap_provider(heap));
    Generation wanted = name[0] >= '0' && name[0] <= '2' && !name[1] ? (Generation)(name[0] - '0') : GENERATION_SPARE;
    for (Generation i = 0; i < GENERATION_SPARE; i++)
        wanted = strcasecmp(name, generation_names[i].key) == 0 ? i : wanted;
    if (wanted == GENERATION_SPARE)
        return error_create(0, "'%.40s' is no generation; they are 0, 1, 2, loh, poh and foh", name);
    VECTOR_EACH (region, &layout->regions)
        if (region->generation == wanted)
            *VECTOR_ADD(places) = region->memory;
    return NULL;
}

typedef struct {
    Shell *shell;
    HeapProvider *provider;
    ManagedThreads threads;
} LockListing;

static bool write_thin_lock(void *context, const HeapBlock *block)
{
    LockListing *listing = context;
    ThinLock lock = thin_lock_of(managed_header(listing->provider, block->range.start));
    if (!lock.holder || block->key == listing->provider->free_label)
        return true;
    const ManagedThread *holder = NULL;
    VECTOR_EACH (thread, &listing->threads)
        holder = thread->data.managed_id == lock.holder ? thread : holder;
    const SubjectThread *own =
        holder ? subject_inner_thread(&listing->shell->subject, (int)holder->data.inner_tid) : NULL;
    AUTO_FREE char *in_hex = own ? format_text("0x%x", own->thread.tid) : NULL;
    SHEET_ROW(&listing->shell->sheet, ADDRESS(block->range.start), holder ? ADDRESS(holder->address) : UNKNOWN,
              TEXT(in_hex),

              own ? NUMBER(own->thread.tid) : UNKNOWN, NUMBER(lock.recursion), TEXT(block->name));
    return !sheet_is_abandoned(&listing->shell->sheet);
}

Error *shell_write_thin_locks(Shell *shell, Heap *heap, const BlockFilter *filter)
{
    static const Column columns[] = {{"address", "Object", 16},
                                     {"thread", "Thread", 16},
                                     {NULL, "OSId", 9},
                                     {"tid", NULL, 0},
                                     {"recursion", "Recursion", 9},
                                     {"name", "Type", 0},
                                     {0}};
    LockListing listing = {shell, heap_provider(heap), runtime_threads(shell->subject.scene.runtime, NULL)};
    sheet_table(&shell->sheet, "locks", columns);
    Error *error = heap_each_block(heap, filter, write_thin_lock, &listing);
    sheet_end(&shell->sheet);
    free(listing.threads.items);
    return error;
}

static void write_sizes_of(Sheet *sheet, const HeapProvider *provider, int heap, size_t offset)
{
    AUTO_FREE char *name = heap == ALL_HEAPS ? copy_text("Total") : format_text("Heap%d", heap);
    Cell cells[GENERATION_SPARE + 1] = {TEXT(name)};
    for (Generation i = 0; i < GENERATION_SPARE; i++) {
        GenerationSizes sizes = managed_sizes(provider, heap, i);
        cells[i + 1] = NUMBER(*(const uint64_t *)((const char *)&sizes + offset));
    }
    sheet_row(sheet, cells);
}

static void write_sizes(Sheet *sheet, const HeapProvider *provider)
{
    static const Column columns[] = {
        {"heap", "Heap", -7}, {"gen0", "Gen0", 13}, {"gen1", "Gen1", 13}, {"gen2", "Gen2", 14},
        {"loh", "LOH", 14},   {"poh", "POH", 11},   {"foh", "FRZ", 11},   {0}};
    static const struct {
        const char *key;
        const char *title;
        size_t offset;
    } tables[] = {{"allocated", "Allocated, with the free space", offsetof(GenerationSizes, allocated)},
                  {"free", "Free space", offsetof(GenerationSizes, free)},
                  {"committed", "Committed space", offsetof(GenerationSizes, committed)}};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        sheet_line(sheet, "%s:", tables[i].title);
        sheet_table(sheet, tables[i].key, columns);
        for (int heap = 0; (size_t)heap < managed_layout(provider)->queues.count; heap++)
            write_sizes_of(sheet, provider, heap, tables[i].offset);
        write_sizes_of(sheet, provider, ALL_HEAPS, tables[i].offset);
        sheet_end(sheet);
        sheet_line(sheet, "%s", "");
    }
}

static Cell percent_free(const HeapProvider *provider, Generation first, Generation last)
{
    uint64_t allocated = 0, gaps = 0;
    for (Generation i = first; i <= last; i++) {
        GenerationSizes sizes = managed_sizes(provider, ALL_HEAPS, i);
        allocated += sizes.allocated;
        gaps += sizes.free;
    }
    return NUMBER(100 * gaps / max_u64(allocated, 1));
}

static Error *show_generations(Shell *shell, const Request *request)
{
    Heap *heap;
    CLEANUP(pins_deinit) Pins pins = {0};
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (error || (error = managed_heap_for_command(shell, &heap)) || (error = pins_find(heap, &pins)))
        return error;
    Sheet *sheet = &shell->sheet;
    const HeapProvider *provider = heap_provider(heap);
    write_sizes(sheet, provider);
    sheet_field(sheet, "spare_bytes", "committed in empty regions, for later",
                BYTES(managed_sizes(provider, ALL_HEAPS, GENERATION_SPARE).committed));
    sheet_object(sheet, "fragmentation_percent", "fragmentation, in percent:");
    sheet_field(sheet, "soh", "generations 0 to 2", percent_free(provider, GENERATION_0, GENERATION_2));
    sheet_field(sheet, "loh", "large objects", percent_free(provider, GENERATION_LARGE, GENERATION_LARGE));
    sheet_field(sheet, "poh", "pinned object heap", percent_free(provider, GENERATION_PINNED, GENERATION_PINNED));
    sheet_end(sheet);
    sheet_object(sheet, "pins", "pinned in generations 0 to 2:");
    write_group_table(sheet, &pins.groups, &pins.total);
    sheet_field(sheet, "free_bytes", "free space in their regions", BYTES(pins.free));
    sheet_end(sheet);
    return NULL;
}

static Error *locate_object(Shell *shell, const Request *request)
{
    static const Column columns[] = {{"address", "Address", 16},     {"heap", "Heap", 4},
                                     {"segment", "Segment", 16},     {"generation", "Generation", -10},
                                     {"begin", "Begin", 16},         {"allocated", "Allocated", 16},
                                     {"committed", "Committed", 16}, {0}};
    Request rest;
    Address address;
    Runtime *runtime;
    CLEANUP(gc_layout_deinit) GcLayout layout = {0};
    Error *error = request_parse(request, NULL, 1, 1, &rest);
    if (error || (error = shell_address(shell, rest.words[0], &address)) ||
        (error = subject_runtime(&shell->subject, &runtime)) || (error = gc_layout_read(runtime, &layout)))
        return error;
    if (layout.is_collecting)
        text_list_add_once(&shell->subject.notes, copy_text(HEAP_IN_FLUX));
    const GcRegion *region = gc_region_at(&layout, address);
    if (!region || !range_holds(region->objects, address))
        return error_create(0, "0x%lx is not among the managed objects; 'whatis %lx' tells what is there", address,
                            address);
    sheet_table(&shell->sheet, "places", columns);
    SHEET_ROW(&shell->sheet, ADDRESS(address), NUMBER(region->heap), ADDRESS(region->address),
              TEXT(generation_names[region->generation].key), ADDRESS(region->objects.start),
              ADDRESS(region->objects.end), ADDRESS(region->memory.end));
    sheet_end(&shell->sheet);
    return NULL;
}

const ShellCommand collector_commands[] = {
    {"gcheapstat", "", "show the size of each generation, its free space, and the pinned objects", "gcheapstat",
     NEEDS_HEAP, show_generations, NULL},
    {"gcwhere gcgen", "ADDRESS", "show the generation and region of an object", "gcwhere 7f3a5c001228", NEEDS_HEAP,
     locate_object, NULL},
    {0},
};
