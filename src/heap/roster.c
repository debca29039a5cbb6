#include "heap/roster.h"

#include <stdlib.h>

#include "base/progress.h"
#include "heap/vtables.h"

typedef struct {
    Roster *roster;
    const Scene *scene;
    WordSource pointers;
    Range gap; /* between two modules; the latest pointer that led to none led there */
    size_t seen;
    bool is_cancelled;
} Taking;

ALWAYS_INLINE uint64_t first_word(WordSource pointers, Range block)
{
    size_t size;
    bool has_one = block.start % sizeof(uint64_t) == 0 && block.end - block.start >= sizeof(uint64_t);
    const uint64_t *word =
        has_one ? pointers.read(pointers.context, (Range){block.start, block.start + sizeof *word}, &size) : NULL;
    return word ? *word : 0;
}

char *block_vtable_type(const Scene *scene, WordSource pointers, Range block)
{
    return vtable_type(scene, first_word(pointers, block));
}

static size_t add_group(Roster *roster, Group group)
{
    *VECTOR_ADD(&roster->groups) = group;
    return index_intern(&roster->places[group.kind], group.key, roster->groups.count - 1);
}

static bool is_in_module(Taking *taking, uint64_t word)
{
    const ModuleList *modules = &taking->scene->modules;
    size_t low = 0;
    for (size_t high = modules->layouts.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (modules->layouts.items[middle].range.start > word)
            high = middle;
        else
            low = middle + 1;
    }
    if (low == 0 || word < modules->layouts.items[low - 1].range.end)
        return low > 0;
    taking->gap = (Range){modules->layouts.items[low - 1].range.end,
                          low < modules->layouts.count ? modules->layouts.items[low].range.start : UINT64_MAX};
    return false;
}

static size_t group_by_vtable(Taking *taking, const GraphEntry *entry)
{
    uint64_t word = first_word(taking->pointers, entry->block.range);
    if (!word || range_holds(taking->gap, word))
        return 0;
    Index *places = &taking->roster->places[GROUP_BY_VTABLE];
    size_t place = index_find(places, word);
    if (place != NOT_INDEXED || !is_in_module(taking, word))
        return place == NOT_INDEXED ? 0 : place;
    char *type = vtable_type(taking->scene, word);
    return type ? add_group(taking->roster, (Group){GROUP_BY_VTABLE, word, entry->label, type})
                : index_intern(places, word, 0);
}

static size_t group_of(Taking *taking, const GraphEntry *entry)
{
    Roster *roster = taking->roster;
    size_t place = roster->provider->each_reference ? 0 : group_by_vtable(taking, entry);
    if (place) {
        if (roster->groups.items[place].label != entry->label)
            roster->groups.items[place].label = 0;
        return place;
    }
    GroupKind kind = entry->label ? GROUP_BY_LABEL : GROUP_BY_SIZE;
    uint64_t key = entry->label ? entry->label : entry->block.range.end - entry->block.range.start;
    place = index_find(&roster->places[kind], key);
    return place != NOT_INDEXED ? place : add_group(roster, (Group){kind, key, entry->label, NULL});
}

static void add_block(void *context, const GraphEntry *entry)
{
    Taking *taking = context;
    Roster *roster = taking->roster;
    size_t number = entry->block.number;
    taking->seen++;
    if (taking->is_cancelled ||
        (taking->is_cancelled = !KEEP_GOING("grouping the blocks", taking->seen, roster->provider->graph->count)))
        return;
    Range range = entry->block.range;
    uint32_t size = (uint32_t)min_u64(range.end - range.start, UINT32_MAX);
    roster->rows[number] = (RosterRow){range.start, size, (uint32_t)group_of(taking, entry)};
    if (size == UINT32_MAX) {
        index_intern(&roster->large_places, number, roster->large.count);
        *VECTOR_ADD(&roster->large) = range;
    }
    if (entry->pinned)
        *VECTOR_ADD(&roster->pinned) = (Node)number;
}

Error *roster_take(Roster *roster, HeapProvider *provider, const Scene *scene, WordSource pointers)
{
    *roster = (Roster){provider, .rows = allocate_table(provider->graph->count, sizeof(RosterRow))};
    *VECTOR_ADD(&roster->groups) = (Group){0};
    provider->graph->each(provider->graph, add_block, &(Taking){roster, scene, .pointers = pointers});
    return progress_error();
}

void roster_deinit(Roster *roster)
{
    VECTOR_EACH (group, &roster->groups)
        free(group->name);
    for (size_t i = 0; i < GROUP_KINDS; i++)
        index_deinit(&roster->places[i]);
    index_deinit(&roster->large_places);
    free(roster->rows);
    free(roster->groups.items);
    free(roster->large.items);
    free(roster->pinned.items);
    *roster = (Roster){0};
}

const char *roster_name(Roster *roster, size_t group)
{
    HeapProvider *provider = roster->provider;
    Group *named = &roster->groups.items[group];
    if (!named->name && named->kind == GROUP_BY_LABEL && provider->label_name)
        named->name = provider->label_name(provider, named->key);
    if (!named->name)
        named->name = named->kind == GROUP_BY_SIZE ? format_text("%lu-byte block", named->key) : copy_text("unknown");
    return named->name;
}
