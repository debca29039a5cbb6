#include "census/view.h"

#include <string.h>

/* Far more than any agent has, and little enough to copy. */
#define MAX_TABLE_BYTES ((uint64_t)8 << 30)

enum { SPAN_ATTEMPTS = 4 };

#define FETCH(view, address, out) fetch_into((view), (Address)(address), (out), sizeof *(out))

static bool fetch_into(const HeapView *view, Address address, void *out, size_t size)
{
    const void *bytes = view->fetch(view->context, address, size, false);
    if (bytes)
        memcpy(out, bytes, size);
    return bytes != NULL;
}

/* A bool that holds neither 0 nor 1 must not be read. */
static void make_flag(bool *flag)
{
    *flag = *(const uint8_t *)flag != 0;
}

bool view_directory(const HeapView *view, Directory *directory, Zone zones[2])
{
    if (!FETCH(view, view->directory, directory))
        return false;
    make_flag(&directory->ready);
    make_flag(&directory->own_malloc);
    make_flag(&directory->sampled);
    for (size_t i = 0; zones && i < COUNT_OF(directory->zones); i++) {
        zones[i] = (Zone){0};
        if (directory->zones[i] && (!FETCH(view, directory->zones[i], &zones[i]) || zones[i].size > ZONE_LIMIT))
            return false;
        zones[i].paged = i == 1;
    }
    return true;
}

/* An empty span may be given to another size class at any moment, so it must look the same before and after. */
bool view_span(const HeapView *view, const Zone *zone, size_t index, bool keep, SpanView *span)
{
    Address address = (Address)zone->spans + index * sizeof(Span);
    for (unsigned attempt = 0; attempt < SPAN_ATTEMPTS; attempt++) {
        if (!FETCH(view, address, &span->span))
            return false;
        span->count =
            min_u64(span_own_slots(&span->span, index), zone->paged ? MAX_PAGED_SLOTS_IN_SPAN : MAX_SLOTS_IN_SPAN);
        if (span->count == 0)
            return true;
        size_t size = zone->paged ? PAGE_BYTES : offsetof(SpanSlots, slots) + span->count * sizeof(Slot);
        Span after;
        if (!(span->slots = view->fetch(view->context, (Address)span->span.slots, size, keep)) ||
            !FETCH(view, address, &after))
            return false;
        if (after.slots == span->span.slots && after.slot_size == span->span.slot_size && after.kind == span->span.kind)
            return true;
    }
    span->count = 0;
    return true;
}

bool view_table(const HeapView *view, const Table *table, size_t item_size, const void **items)
{
    size_t size = saturating_product(table->count, item_size);
    *items = size > 0 && size <= MAX_TABLE_BYTES ? view->fetch(view->context, (Address)table->items, size, true) : NULL;
    return *items || size == 0;
}

static bool each_in_zone(const HeapView *view, const Zone *zone, LiveVisitor *visit, void *context)
{
    for (size_t index = 1; index < zone->size >> SPAN_SHIFT; index++) {
        SpanView span;
        if (!view_span(view, zone, index, false, &span))
            return false;
        for (size_t i = 0; i < span.count; i++) {
            uint64_t head = atomic_load_explicit(&span.slots->slots[i].head, memory_order_acquire);
            if (slot_state(head) != SLOT_LIVE)
                continue;
            LiveBlock block = {slot_block(zone, index, &span.span, span.slots, i, head), slot_stack(head), SOURCE_HEAP};
            if (block.range.end - block.range.start < ZONE_LIMIT)
                visit(context, &block);
        }
    }
    return true;
}

bool view_each_declared(const HeapView *view, const Table *table, Source source, LiveVisitor *visit, void *context)
{
    const Declared *entries;
    if (!view_table(view, table, sizeof *entries, (const void **)&entries))
        return false;
    for (size_t i = 0; entries && i < table->count; i++) {
        Declared entry = entries[i];
        if (entry.start && !entry.reserved)
            visit(context, &(LiveBlock){{entry.start, entry.start + entry.size}, entry.stack, source});
    }
    return true;
}

bool view_each_block(const HeapView *view, LiveVisitor *visit, void *context)
{
    Directory directory;
    Zone zones[2];
    return view_directory(view, &directory, zones) && each_in_zone(view, &zones[0], visit, context) &&
           each_in_zone(view, &zones[1], visit, context) &&
           view_each_declared(view, &directory.mappings, SOURCE_MAPPED, visit, context) &&
           view_each_declared(view, &directory.pooled, SOURCE_POOL, visit, context);
}

static bool view_strings(const HeapView *view, const Table *table, const char **text)
{
    return view_table(view, table, 1, (const void **)text) && (!*text || (*text)[table->count - 1] == '\0');
}

bool view_modules(const HeapView *view, StackTables *store)
{
    const Directory *directory = &store->directory;
    return view_directory(view, &store->directory, NULL) && directory->module_stride >= sizeof(RecordModule) &&
           directory->module_stride % sizeof(Address) == 0 && directory->modules.count <= UINT16_MAX + 1 &&
           view_table(view, &directory->modules, directory->module_stride, (const void **)&store->modules) &&
           view_strings(view, &directory->paths, &store->paths);
}

bool view_stacks(const HeapView *view, StackTables *store)
{
    if (!view_modules(view, store))
        return false;
    Exports *replaced = &store->replaced;
    *replaced = store->directory.replaced;
    return view_table(view, &store->directory.depot, STACK_UNIT, (const void **)&store->depot) &&
           view_table(view, &(Table){replaced->symbols, replaced->count}, sizeof(Elf64_Sym),
                      (const void **)&replaced->symbols) &&
           view_strings(view, &(Table){replaced->names, replaced->names_size}, &replaced->names);
}

const Stack *store_stack(const StackTables *store, StackId id)
{
    size_t units = store->directory.depot.count;
    const Stack *stack = id < units ? (const Stack *)(store->depot + (size_t)id * STACK_UNIT) : NULL;
    bool sound = stack && stack->id == id && stack_bytes(stack->count) / STACK_UNIT <= units - id &&
                 stack->depth <= stack->count && stack->api < API_COUNT && stack->end <= STACK_CUT;
    return sound ? stack : NULL;
}

TraceView store_trace(const StackTables *store, StackId id)
{
    const Stack *stack = store_stack(store, id);
    return stack ? trace_view_of(stack) : (TraceView){.end = STACK_CUT};
}

bool store_module(const StackTables *store, size_t id, RecordModule *module)
{
    const Directory *directory = &store->directory;
    if (id == MODULE_NONE || id >= directory->modules.count)
        return false;
    *module = *(const RecordModule *)(store->modules + id * directory->module_stride);
    make_flag(&module->unloaded);
    size_t offset = (Address)module->path - (Address)directory->paths.items;
    module->path = offset < directory->paths.count ? store->paths + offset : NULL;
    return module->path && module->build_id_size <= MAX_BUILD_ID;
}
