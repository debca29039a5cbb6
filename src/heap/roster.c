#include "heap/roster.h"

#include <stdlib.h>

#include "base/progress.h"
#include "base/system.h"
#include "heap/vtables.h"

enum { RECENT_KEYS = 1021 };

/* The page that the latest first word came from. */
typedef struct {
    WordSource pointers;
    Range held;
    const uint64_t *words;
} FirstWords;

typedef struct {
    Roster *roster;
    const Scene *scene;
    FirstWords first;
    GroupVisitor *visit; /* for a survey */
    void *context;
    Range gap; /* between two modules; the latest pointer that led to none led there */
    size_t seen;
    bool is_cancelled;
    uint32_t recent[RECENT_KEYS]; /* groups, by their keys */
} Taking;

ALWAYS_INLINE uint64_t first_word(FirstWords *first, Address start, uint64_t size)
{
    if (start % sizeof(uint64_t) != 0 || size < sizeof(uint64_t))
        return 0;
    if (unlikely(!range_holds(first->held, start))) {
        Range rest = {start, align_up(start + 1, PAGE_BYTES)};
        first->words = first->pointers.read(first->pointers.context, rest, &size);
        first->held = (Range){start, start + size};
    }
    return first->words ? first->words[(start - first->held.start) / sizeof(uint64_t)] : 0;
}

char *block_vtable_type(const Scene *scene, WordSource pointers, Range block)
{
    return vtable_type(scene, first_word(&(FirstWords){.pointers = pointers}, block.start, block.end - block.start));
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

static NOINLINE size_t group_by_vtable(Taking *taking, uint64_t word, uint64_t label)
{
    Roster *roster = taking->roster;
    size_t place = index_find(&roster->places[GROUP_BY_VTABLE], word);
    if (place == NOT_INDEXED) {
        if (!is_in_module(taking, word))
            return 0;
        char *type = vtable_type(taking->scene, word);
        place = type ? add_group(roster, (Group){GROUP_BY_VTABLE, word, label, type})
                     : index_intern(&roster->places[GROUP_BY_VTABLE], word, 0);
    }
    if (roster->groups.items[place].label != label)
        roster->groups.items[place].label = 0;
    return place;
}

static NOINLINE size_t group_by_key(Roster *roster, GroupKind kind, uint64_t key)
{
    size_t place = index_find(&roster->places[kind], key);
    return place != NOT_INDEXED ? place : add_group(roster, (Group){kind, key, kind == GROUP_BY_LABEL ? key : 0, NULL});
}

ALWAYS_INLINE size_t group_of(Taking *taking, Address start, uint64_t size, uint64_t label)
{
    Roster *roster = taking->roster;
    uint64_t word = roster->provider->each_reference ? 0 : first_word(&taking->first, start, size);
    bool may_be_vtable = (word != 0) & (word - taking->gap.start >= taking->gap.end - taking->gap.start);
    size_t place = may_be_vtable ? group_by_vtable(taking, word, label) : 0;
    if (place)
        return place;
    GroupKind kind = label ? GROUP_BY_LABEL : GROUP_BY_SIZE;
    uint64_t key = label ? label : size;
    uint32_t *recent = &taking->recent[key % RECENT_KEYS];
    if (roster->groups.items[*recent].key != key || roster->groups.items[*recent].kind != kind)
        *recent = (uint32_t)group_by_key(roster, kind, key);
    return *recent;
}

ALWAYS_INLINE bool goes_on(Taking *taking)
{
    taking->seen++;
    taking->is_cancelled = taking->is_cancelled ||
                           !KEEP_GOING("grouping the blocks", taking->seen, taking->roster->provider->graph->count);
    return !taking->is_cancelled;
}

static void add_block(void *context, const GraphEntry *entry)
{
    Taking *taking = context;
    if (!goes_on(taking))
        return;
    Roster *roster = taking->roster;
    size_t number = entry->block.number;
    Address start = entry->block.range.start;
    uint64_t size = entry->block.range.end - start;
    roster->rows[number].group = (uint32_t)group_of(taking, start, size, entry->label);
    if (unlikely(size >= ROW_IS_LARGE || start >> ROW_START_BITS)) {
        *VECTOR_ADD(&roster->large) = (Range){start, start + size};
        start = roster->large.count - 1;
        size = ROW_IS_LARGE;
    }
    roster->rows[number].place = start << ROW_SIZE_BITS | size;
    if (entry->pinned)
        *VECTOR_ADD(&roster->pinned) = (Node)number;
}

Error *roster_take(Roster *roster, const Scene *scene, WordSource pointers)
{
    if (roster->rows)
        return NULL;
    const HeapGraph *graph = roster->provider->graph;
    roster->rows = allocate_table(graph->count, sizeof(RosterRow));
    graph->each(graph, add_block, &(Taking){roster, scene, .first.pointers = pointers});
    Error *error = progress_error();
    if (error) {
        free(roster->rows);
        roster->rows = NULL;
        roster->large.count = roster->pinned.count = 0;
    }
    return error;
}

ALWAYS_INLINE void survey_sort(void *context, const GraphEntry *first, uint64_t count)
{
    Taking *taking = context;
    Range range = first->block.range;
    if (goes_on(taking))
        taking->visit(taking->context, group_of(taking, range.start, range.end - range.start, first->label), range,
                      count);
}

static void survey_block(void *taking, const GraphEntry *entry)
{
    survey_sort(taking, entry, 1);
}

Error *roster_survey(Roster *roster, const Scene *scene, WordSource pointers, GroupVisitor *visit, void *context)
{
    HeapProvider *provider = roster->provider;
    Taking taking = {roster, scene, .first.pointers = pointers, .visit = visit, .context = context};
    if (provider->each_sort)
        provider->each_sort(provider, survey_sort, &taking);
    else
        provider->graph->each(provider->graph, survey_block, &taking);
    return progress_error();
}

size_t roster_group(Roster *roster, Node block)
{
    return roster->rows
               ? roster->rows[block].group
               : group_by_key(roster, GROUP_BY_LABEL, roster->provider->numbered(roster->provider, block).label);
}

void roster_init(Roster *roster, HeapProvider *provider)
{
    *roster = (Roster){.provider = provider};
    *VECTOR_ADD(&roster->groups) = (Group){0};
}

void roster_deinit(Roster *roster)
{
    VECTOR_EACH (group, &roster->groups)
        free(group->name);
    for (size_t i = 0; i < GROUP_KINDS; i++)
        index_deinit(&roster->places[i]);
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
