/* The rules about the managed heap. What no root leads to is garbage there, and never a leak. */
#include "analyze/rules.h"

#include <stdlib.h>

#include "analyze/amounts.h"
#include "base/text.h"
#include "dotnet/loader.h"
#include "dotnet/objects.h"
#include "heap/managed/lost_handles.h"
#include "heap/managed/pins.h"
#include "heap/paths.h"

enum { MANY_OBJECTS = 10000, MANY_SUBSCRIBERS = 1000, MANY_HANDLES = 1000, MANY_ASSEMBLIES = 500 };
enum { SHOWN_TYPES = 3, SHOWN_EVENTS = 3, MAX_TRIED_LISTS = 16 };

#define DELEGATE_TYPE "System.MulticastDelegate"

static Runtime *runtime_of(const Examination *examination)
{
    return examination->subject->scene.runtime;
}

static void add_groups(Examination *examination, Finding *finding, const char *label, const BlockGroups *groups)
{
    for (const BlockGroup *group = groups->items;
         groups->count && group < groups->items + min_u64(groups->count, SHOWN_TYPES); group++)
        add_evidence(examination, finding,
                     format_text("%s: %s of %s, %s, such as 0x%lx", label, count_of(group->blocks, "object").text,
                                 group->name, size_of(group->bytes).text, group->example),
                     0);
}

/* The chain from a static field if there is one, or else the shortest. Returns its length, or 0 without a root. */
static size_t choose_chain(HeapChains *chains)
{
    for (size_t i = 0; i < heap_chains_count(chains); i++) {
        size_t length = heap_chains_choose(chains, i);
        if (text_equal(heap_chains_step(chains, 0).root->kind, ROOT_STATIC))
            return length;
    }
    return heap_chains_count(chains) ? heap_chains_choose(chains, 0) : 0;
}

/* The field or root through which a chain goes on. */
static char *name_link(Runtime *runtime, HeapLink link)
{
    if (link.root)
        return link.root->name ? copy_text(link.root->name) : heap_root_describe(link.root);
    AUTO_FREE char *path = object_path_to(runtime, link.block.range.start, link.slot);
    return path && *path == '.' ? format_text("%s%s", link.block.name, path) : format_text("in a %s", link.block.name);
}

typedef struct {
    Examination *examination;
    AddressList lists; /* of subscribers */
    TextList roots;    /* that have been reported */
} Hoards;

static void hoards_deinit(Hoards *hoards)
{
    free(hoards->lists.items);
    text_list_deinit(&hoards->roots);
}

static Instance item_of(Runtime *runtime, Address array, uint64_t index)
{
    ArrayLayout layout = array_layout(runtime, object_at(runtime, array));
    return array_item(runtime, &layout, index);
}

static bool note_if_delegates(void *context, const HeapBlock *block)
{
    Hoards *hoards = context;
    Runtime *runtime = runtime_of(hoards->examination);
    if (type_is_a(runtime, item_of(runtime, block->range.start, 0).type, DELEGATE_TYPE))
        *VECTOR_ADD(&hoards->lists) = block->range.start;
    return hoards->lists.count < MAX_TRIED_LISTS;
}

static void report_event(Hoards *hoards, HeapChains *chains, size_t length, Address list, uint64_t count)
{
    Examination *examination = hoards->examination;
    Runtime *runtime = runtime_of(examination);
    AUTO_FREE char *event = name_link(runtime, heap_chains_step(chains, length - 2));
    char *root = *VECTOR_ADD(&hoards->roots) = heap_root_describe(heap_chains_step(chains, 0).root);
    Instance subscriber = field_instance(runtime, item_of(runtime, list, count - 1), "_target");
    Finding *finding = add_finding(
        examination, KIND_GROWTH,
        format_text("the event %s has %s, and keeps them all alive", event, count_of(count, "subscriber").text),
        format_text("gcroot %lx", subscriber.object ? subscriber.object : list),
        "unsubscribe with -= when a subscriber is done with, as in its Dispose");
    size_t roots = heap_chains_count(chains);
    add_evidence(examination, finding,
                 roots > 1 ? format_text("%zu roots lead to it, such as %s", roots, root)
                           : format_text("its root is %s", root),
                 0);
    if (subscriber.type)
        add_evidence(examination, finding,
                     format_text("the latest subscriber is a %s", type_name(runtime, subscriber.type)), 0);
}

static Error *examine_list(Hoards *hoards, Address list)
{
    Runtime *runtime = runtime_of(hoards->examination);
    CLEANUP(heap_chains_destroy) HeapChains *chains = NULL;
    Error *error = heap_chains_find(hoards->examination->managed, list, &chains);
    size_t length = error ? 0 : choose_chain(chains);
    if (length < 2)
        return error;
    Instance delegate = object_at(runtime, heap_chains_step(chains, length - 1).block.range.start);
    int64_t count =
        type_is_a(runtime, delegate.type, DELEGATE_TYPE) ? field_number(runtime, delegate, "_invocationCount") : 0;
    if (count >= MANY_SUBSCRIBERS && field_instance(runtime, delegate, "_invocationList").object == list)
        report_event(hoards, chains, length, list, (uint64_t)count);
    return NULL;
}

/* An event keeps its subscribers' delegates in an array of objects. */
static Error *find_events(Hoards *hoards)
{
    BlockFilter filter = {BLOCKS_REACHABLE, .has_key = true, .key = runtime_of(hoards->examination)->globals.array,
                          .least = MANY_SUBSCRIBERS * sizeof(Address)};
    Error *error = heap_each_block(hoards->examination->managed, &filter, note_if_delegates, hoards);
    for (size_t i = 0; !error && i < hoards->lists.count && hoards->roots.count < SHOWN_EVENTS; i++)
        error = examine_list(hoards, hoards->lists.items[i]);
    return error;
}

/* An object is an owner of its own if several roots lead to it. */
static Error *name_root_of(Heap *heap, const HeapOwner *owner, char **root)
{
    CLEANUP(heap_chains_destroy) HeapChains *chains = NULL;
    Error *error = owner->block ? heap_chains_find(heap, owner->block, &chains) : NULL;
    *root = chains && !error && choose_chain(chains) ? heap_root_describe(heap_chains_step(chains, 0).root)
                                                     : copy_text(owner->name);
    return error;
}

static Error *judge_owner(Hoards *hoards, const HeapOwner *owner, const BlockGroups *live, uint64_t live_bytes)
{
    if (owner->bytes < LEAST_WASTE || owner->blocks < MANY_OBJECTS || owner->bytes <= live_bytes / 2)
        return NULL;
    AUTO_FREE char *root = NULL;
    Error *error = name_root_of(hoards->examination->managed, owner, &root);
    bool is_new = !error && (text_after(root, ROOT_STATIC " ") || text_after(root, ROOT_THREAD_STATIC " ") ||
                             text_after(root, ROOT_HANDLE " "));
    VECTOR_EACH (reported, &hoards->roots)
        is_new &= !text_equal(*reported, root);
    if (!is_new)
        return error;
    Finding *finding = add_finding(
        hoards->examination, KIND_GROWTH,
        format_text("%s keeps %s alive in %s, which is %lu%% of all that lives", root, size_of(owner->bytes).text,
                    count_of(owner->blocks, "object").text, 100 * owner->bytes / live_bytes),
        format_text("gcroot %lx", live->items->example),
        "if it is not meant to be so large, remove entries or bound it; 'inquest memory --since' shows whether it "
        "still grows");
    if (text_after(root, ROOT_HANDLE " "))
        add_evidence(hoards->examination, finding, copy_text("the statics of a generic type may be behind that handle"),
                     0);
    add_groups(hoards->examination, finding, "alive in the whole heap", live);
    return NULL;
}

static const char *why_unjudged(const HeapProvider *provider)
{
    return provider->damage.count > 0 ? "the managed heap is damaged" : provider->why_unjudged;
}

Error *rule_growth(Examination *examination)
{
    Heap *heap = examination->managed;
    CLEANUP(hoards_deinit) Hoards hoards = {.examination = examination};
    CLEANUP(heap_owners_deinit) HeapOwners owners = {0};
    CLEANUP(block_groups_deinit) BlockGroups live = {0};
    BlockGroup total;
    Error *error = heap_groups(heap, BLOCKS_REACHABLE, SHOWN_TYPES, &live, &total);
    if (error || why_unjudged(heap_provider(heap)))
        return error ? error : not_checked(examination, why_unjudged(heap_provider(heap)));
    if ((error = find_events(&hoards)) || (error = heap_owners(heap, 1, &owners)) ||
        (owners.count > 0 && (error = judge_owner(&hoards, owners.items, &live, total.bytes))))
        return error;
    return checked(examination, "%s live in %s", size_of(total.bytes).text, count_of(total.blocks, "object").text);
}

static Error *report_handles(Examination *examination, const GcHandles *lost)
{
    CLEANUP(places_deinit) Places places = {0};
    CLEANUP(block_groups_deinit) BlockGroups groups;
    BlockGroup total;
    VECTOR_EACH (handle, lost)
        places_add_block(&places, handle->object);
    Error *error = heap_tally(examination->managed, &(BlockFilter){.places = &places}, &groups, &total);
    Finding *finding = add_finding(examination, KIND_HANDLE_LEAK,
                                   format_text("%s keep their objects alive, and nothing refers to them any more",
                                               count_of(lost->count, "GC handle").text),
                                   copy_text("gchandleleaks"),
                                   "call Free for every GCHandle.Alloc, and dispose of every MemoryHandle");
    add_groups(examination, finding, "they hold", &groups);
    return error;
}

/* The search takes time, so a few handles are not looked for. */
Error *rule_handles(Examination *examination)
{
    CLEANUP(gc_handles_deinit) GcHandles handles;
    Error *error = gc_handles_read(runtime_of(examination), &handles);
    size_t strong = 0;
    VECTOR_EACH (handle, &handles)
        strong += handle->is_strong;
    if (error || strong < MANY_HANDLES)
        return error ? error : checked(examination, "only %zu strong or pinned ones", strong);
    if ((error = handles_keep_lost(examination->managed, &handles, &strong)) ||
        (handles.count >= MANY_HANDLES && (error = report_handles(examination, &handles))))
        return error;
    return checked(examination, "%zu of %zu strong or pinned ones are lost", handles.count, strong);
}

Error *rule_assemblies(Examination *examination)
{
    Runtime *runtime = runtime_of(examination);
    const AddressList *modules = loader_modules(runtime);
    size_t emitted = 0, from_bytes = 0;
    VECTOR_EACH (address, modules) {
        const LoadedModule *module = loader_module(runtime, *address);
        emitted += module && module->data.is_dynamic;
        from_bytes += module && !module->data.is_dynamic && !module->path;
    }
    if (modules->count == 0)
        return runtime_error(runtime, "the list of assemblies cannot be read");
    if (emitted + from_bytes >= MANY_ASSEMBLIES) {
        Finding *finding = add_finding(
            examination, KIND_ASSEMBLY_LEAK,
            format_text("%zu assemblies that have no file are loaded", emitted + from_bytes), copy_text("dumpdomain"),
            "make each only once and keep it, as an XmlSerializer with overrides must be; or make them collectible");
        add_evidence(examination, finding,
                     format_text("%zu were emitted at run time, and %zu loaded from bytes", emitted, from_bytes), 0);
    }
    return checked(examination, "%zu of %zu have no file", emitted + from_bytes, modules->count);
}

static bool is_fragmented(GenerationSizes sizes)
{
    return sizes.free >= LEAST_WASTE && sizes.free > sizes.allocated / 2;
}

static Finding *add_fragmentation(Examination *examination, GenerationSizes sizes, const char *place, const char *next)
{
    return add_finding(examination, KIND_FRAGMENTATION,
                       format_text("%s are free between the objects of %s, while only %s are in use",
                                   size_of(sizes.free).text, place, size_of(sizes.allocated - sizes.free).text),
                       copy_text("gcheapstat"), next);
}

/* Gaps that no pin explains are closed when the collector finds that worth its time. */
static Error *judge_small_objects(Examination *examination, GenerationSizes sizes)
{
    CLEANUP(pins_deinit) Pins pins = {0};
    Error *error = is_fragmented(sizes) ? pins_find(examination->managed, &pins) : NULL;
    if (error || pins.free <= sizes.free / 2)
        return error;
    Finding *finding = add_fragmentation(
        examination, sizes, "generations 0 to 2",
        "allocate buffers that stay pinned with GC.AllocateArray(pinned: true), or take them from one pool");
    add_evidence(examination, finding,
                 format_text("%s of that is in regions with %s, which the collector cannot move",
                             size_of(pins.free).text, count_of(pins.total.blocks, "pinned object").text),
                 0);
    add_groups(examination, finding, "pinned", &pins.groups);
    return NULL;
}

Error *rule_managed_fragmentation(Examination *examination)
{
    const HeapProvider *provider = heap_provider(examination->managed);
    if (managed_layout(provider)->is_collecting)
        return not_checked(examination, provider->why_unjudged);
    GenerationSizes small = {0}, large = managed_sizes(provider, ALL_HEAPS, GENERATION_LARGE),
                    pinned = managed_sizes(provider, ALL_HEAPS, GENERATION_PINNED);
    for (Generation i = GENERATION_0; i <= GENERATION_2; i++) {
        GenerationSizes sizes = managed_sizes(provider, ALL_HEAPS, i);
        small.allocated += sizes.allocated;
        small.free += sizes.free;
    }
    Error *error = judge_small_objects(examination, small);
    if (is_fragmented(large))
        add_fragmentation(examination, large, "the large object heap",
                          "rent arrays of 85,000 bytes or more from ArrayPool; or set GCConserveMemory, which lets the "
                          "collector compact them");
    if (is_fragmented(pinned))
        add_fragmentation(examination, pinned, "the pinned object heap",
                          "use pinned arrays again instead of making new ones; that heap is never compacted");
    return error ? error
                 : checked(examination, "%s free between objects", size_of(small.free + large.free + pinned.free).text);
}
