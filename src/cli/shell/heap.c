/* The commands that list a heap's blocks and areas. Their names, options and columns are those of SOS. */
#include "cli/shell/heap.h"

#include <stdlib.h>

#include "base/text.h"
#include "cli/shell/dotnet/gc.h"
#include "cli/shell/dotnet/loader.h"
#include "cli/shell/dotnet/objects.h"
#include "cli/shell/values.h"

enum { USUAL_WORDS = 32, MOST_WORDS = MIB };

typedef struct {
    bool statistics;
    bool is_short;
    bool live;
    bool dead;
    bool thin_locks;
    bool strings;
    bool by_count;
    bool collector;
    bool loader;
    const char *generation;
    const char *type;
    const char *key;
    uint64_t least;
    uint64_t most;
    uint64_t top;
} Choices;

#define FIELD(field) .offset = offsetof(Choices, field)

static const Option dumpheap_options[] = {
    {"stat", NULL, "only the totals of each group", OPTION_FLAG, FIELD(statistics)},
    {"type", "TEXT", "only groups with this in their name", OPTION_TEXT, FIELD(type)},
    {"mt", "KEY", "only the group with this key, from the MT column", OPTION_TEXT, FIELD(key)},
    {"min", "SIZE", "only blocks of at least this many bytes", OPTION_SIZE, FIELD(least), .maximum = INT64_MAX},
    {"max", "SIZE", "or of at most this many", OPTION_SIZE, FIELD(most), .minimum = 1, .maximum = INT64_MAX},
    {"live", NULL, "only blocks that a root leads to", OPTION_FLAG, FIELD(live)},
    {"dead", NULL, "only the others", OPTION_FLAG, FIELD(dead)},
    {"short", NULL, "only addresses, one on a line", OPTION_FLAG, FIELD(is_short)},
    {"gen", "GEN", ".NET: only this generation: 0, 1, 2, loh, poh or foh", OPTION_TEXT, FIELD(generation)},
    {"thinlock", NULL, ".NET: the objects that are locked in their header", OPTION_FLAG, FIELD(thin_locks)},
    {"strings", NULL, ".NET: the strings by their text, as 'strings' does", OPTION_FLAG, FIELD(strings)},
    {"bycount", NULL, "sort the totals by count, and not by size", OPTION_FLAG, FIELD(by_count)},
    {0},
};

static const Option eeheap_options[] = {
    {"gc", NULL, ".NET: only the collector's regions", OPTION_FLAG, FIELD(collector)},
    {"loader", NULL, ".NET: only the memory for types and code", OPTION_FLAG, FIELD(loader)},
    {0},
};

static const Option dumpobj_options[] = {
    {"words", "N", "show its first N words, even if its type is known (default: 32)", OPTION_NUMBER, FIELD(top),
     .minimum = 1, .maximum = MOST_WORDS},
    {0},
};

void pass_on_doubts(Shell *shell, Heap *heap)
{
    const HeapProvider *provider = heap_provider(heap);
    VECTOR_EACH (note, &provider->notes)
        text_list_add_once(&shell->subject.notes, copy_text(*note));
    VECTOR_EACH (damage, &provider->damage)
        if (damage->cut_walk)
            text_list_add_once(&shell->subject.notes,
                               copy_text("the heap is damaged, and some blocks are missing; see 'verifyheap'"));
}

Error *heap_for_command(Shell *shell, Heap **heap)
{
    Error *error = shell_heap(shell, heap);
    if (!error)
        pass_on_doubts(shell, *heap);
    return error;
}

Error *heap_for_references(Shell *shell, Heap **heap)
{
    Error *error = heap_for_command(shell, heap);
    if (error)
        return error;
    const char *why = heap_provider(*heap)->why_unjudged;
    if (why)
        text_list_add_once(&shell->subject.notes, format_text("blocks that seem lost may not be: %s", why));
    heaps_release_subject(&shell->subject, heap, 1, HEAP_FOR_REFERENCES);
    return NULL;
}

static void write_total(Sheet *sheet, uint64_t blocks, uint64_t bytes)
{
    char line[128];
    Writer writer = WRITER_OVER(line);
    writer_grouped(&writer, blocks);
    writer_text(&writer, blocks == 1 ? " object, " : " objects, ");
    writer_grouped(&writer, bytes);
    sheet_line(sheet, "Total %s bytes", line);
    sheet_field(sheet, "count", NULL, NUMBER(blocks));
    sheet_field(sheet, "bytes", NULL, NUMBER(bytes));
}

void write_group_table(Sheet *sheet, const BlockGroups *groups, const BlockGroup *total)
{
    static const Column columns[] = {
        {"mt", "MT", 16}, {"count", "Count", 10}, {"bytes", "TotalSize", 13}, {"name", "Class Name", 0}, {0}};
    sheet_table(sheet, "groups", columns);
    for (size_t i = groups->count; i-- > 0;) {
        const BlockGroup *group = &groups->items[i];
        SHEET_ROW(sheet, ADDRESS(group->key), NUMBER(group->blocks), NUMBER(group->bytes), TEXT(group->name));
    }
    sheet_end(sheet);
    write_total(sheet, total->blocks, total->bytes);
}

static int compare_counts(const void *left, const void *right)
{
    const BlockGroup *a = left, *b = right;
    return a->blocks != b->blocks ? (a->blocks < b->blocks) - (a->blocks > b->blocks)
                                  : (a->key > b->key) - (a->key < b->key);
}

static Error *write_totals(Sheet *sheet, Heap *heap, const BlockFilter *filter, bool by_count)
{
    CLEANUP(block_groups_deinit) BlockGroups groups;
    BlockGroup total;
    Error *error = heap_tally(heap, filter, &groups, &total);
    if (error)
        return error;
    if (by_count && groups.count > 0)
        qsort(groups.items, groups.count, sizeof *groups.items, compare_counts);
    sheet_line(sheet, "Statistics:");
    write_group_table(sheet, &groups, &total);
    return NULL;
}

Error *write_statistics(Sheet *sheet, Heap *heap, const BlockFilter *filter)
{
    return write_totals(sheet, heap, filter, false);
}

static bool write_block_row(void *sheet, const HeapBlock *block)
{
    SHEET_ROW(sheet, ADDRESS(block->range.start), ADDRESS(block->key), NUMBER(block->range.end - block->range.start));
    return !sheet_is_abandoned(sheet);
}

Error *write_blocks(Sheet *sheet, Heap *heap, const BlockFilter *filter, bool is_short)
{
    static const Column full[] = {{"address", "Address", 16}, {"mt", "MT", 16}, {"size", "Size", 14}, {0}};
    static const Column addresses[] = {{"address", "", 16}, {0}};
    sheet_table(sheet, "blocks", is_short ? addresses : full);
    Error *error = heap_each_block(heap, filter, write_block_row, sheet);
    sheet_end(sheet);
    if (!is_short)
        sheet_line(sheet, "%s", "");
    return error;
}

/* `words` are none, START, or START and END. */
static Error *make_filter(Shell *shell, const Choices *choices, char *const *words, BlockFilter *filter)
{
    *filter = (BlockFilter){choices->live   ? BLOCKS_REACHABLE
                            : choices->dead ? BLOCKS_LOST
                                            : BLOCKS_ALL,
                            choices->type,
                            choices->key != NULL,
                            .least = choices->least,
                            .most = choices->most,
                            .starts.end = UINT64_MAX};
    Error *error = choices->key ? shell_address(shell, choices->key, &filter->key) : NULL;
    if (error || !words[0] || (error = shell_address(shell, words[0], &filter->starts.start)) || !words[1] ||
        (error = shell_address(shell, words[1], &filter->starts.end)))
        return error;
    return filter->starts.start < filter->starts.end ? NULL : error_create(0, "the range must end after its start");
}

static const char *conflict_in(const Choices *choices)
{
    bool narrows = choices->live || choices->dead || choices->type || choices->key || choices->least || choices->most ||
                   choices->generation || choices->thin_locks;
    return choices->live && choices->dead             ? "-live and -dead exclude each other"
           : choices->statistics && choices->is_short ? "-stat and -short exclude each other"
           : choices->strings && (narrows || choices->is_short || choices->by_count)
               ? "-strings goes only with -stat and a range"
               : NULL;
}

static Error *dump_heap(Shell *shell, const Request *request)
{
    Choices choices = {0};
    Request rest;
    BlockFilter filter;
    Heap *heap;
    Error *error = request_parse(request, &choices, 0, 2, &rest);
    if (error)
        return error;
    if (conflict_in(&choices))
        return request_misused(request, conflict_in(&choices));
    if ((error = make_filter(shell, &choices, rest.words, &filter)) ||
        (error = (filter.choice == BLOCKS_ALL || choices.thin_locks ? heap_for_command : heap_for_references)(shell,
                                                                                                              &heap)))
        return error;
    if ((choices.generation || choices.thin_locks || choices.strings) && !managed_layout(heap_provider(heap)))
        return error_create(
            0, "-gen, -strings and -thinlock are for the managed heap of .NET, and this is the native one");
    if (choices.strings)
        return shell_managed_strings(shell, filter.starts, 0, 0);
    CLEANUP(places_deinit) Places places = {0};
    if (choices.generation && (error = generation_places(heap, choices.generation, filter.places = &places)))
        return error;
    if (choices.thin_locks)
        return shell_write_thin_locks(shell, heap, &filter);
    if (filter.choice == BLOCKS_ALL)
        heaps_release_subject(&shell->subject, &heap, 1, HEAP_FOR_LISTING);
    if (!choices.statistics && (error = write_blocks(&shell->sheet, heap, &filter, choices.is_short)))
        return error;
    return choices.is_short ? NULL : write_totals(&shell->sheet, heap, &filter, choices.by_count);
}

static void write_words(Shell *shell, Heap *heap, Range block, size_t most)
{
    static const Column columns[] = {{"offset", NULL, 0},  {NULL, "Offset", 8},       {"value", "Value", 16},
                                     {"text", "Text", -8}, {"meaning", "Meaning", 0}, {0}};
    Sheet *sheet = &shell->sheet;
    size_t size = min_u64(block.end - block.start, most * sizeof(uint64_t));
    AUTO_FREE uint64_t *words = allocate(most, sizeof *words);
    size = target_read(shell->subject.target, block.start, words, size);
    sheet_table(sheet, "words", columns);
    for (size_t at = 0; at < size && !sheet_is_abandoned(sheet); at += sizeof *words) {
        const char *bytes = (const char *)words + at;
        char text[sizeof *words + 1] = "";
        for (size_t i = 0; i < min_u64(sizeof *words, size - at); i++)
            text[i] = (char)(bytes[i] >= ' ' && bytes[i] < 0x7f ? bytes[i] : '.');
        uint64_t value = words[at / sizeof *words];
        AUTO_FREE char *offset = format_text("%lx", at), *meaning = shell_describe(shell, heap, value);
        SHEET_ROW(sheet, NUMBER(at), TEXT(offset), ADDRESS(value), TEXT(text), TEXT(meaning));
    }
    sheet_end(sheet);
    if (size < block.end - block.start)
        sheet_field(sheet, "omitted_bytes", "bytes not shown", NUMBER(block.end - block.start - size));
}

static void write_facts(Sheet *sheet, const BlockReport *block, Address address)
{
    uint64_t size = block->range.end - block->range.start;
    if (block->type)
        sheet_line(sheet, "Name:    %s", block->type);
    sheet_line(sheet, "Address: %016lx", block->range.start);
    if (address != block->range.start)
        sheet_line(sheet, "Offset:  %ld", (int64_t)(address - block->range.start));
    sheet_line(sheet, "Size:    %lu(0x%lx) bytes%s", size, size,
               block->is_exact ? "" : ", as the allocator rounded it");
    sheet_line(sheet, "State:   %s%s%s", block->state == BLOCK_FREE ? "free" : "in use", block->remark ? ", " : "",
               block->remark ? block->remark : "");
    sheet_field(sheet, "remark", NULL, TEXT(block->remark));
    shell_write_block(sheet, block, address);
}

/* The one place that chooses how a block's contents are shown. */
static void write_contents(Shell *shell, Heap *heap, const BlockReport *block, const Choices *choices)
{
    if (block->type && !choices->top) {
        Error *error = shell_show_as_type(shell, block->type, block->range.start);
        if (!error)
            return;
        text_list_add_once(&shell->subject.notes, format_text("its fields are not shown: %s", error->message));
        error_destroy(error);
    }
    write_words(shell, heap, block->range, choices->top ? choices->top : USUAL_WORDS);
}

static Error *dump_object(Shell *shell, const Request *request)
{
    Choices choices = {0};
    Request rest;
    Address address;
    Heap *heap;
    Error *error = request_parse(request, &choices, 1, 1, &rest);
    if (error || (error = shell_address(shell, rest.words[0], &address)))
        return error;
    if (!choices.top && shell_means_managed(shell))
        return shell_dump_managed(shell, address);
    if ((error = heap_for_command(shell, &heap)))
        return error;
    CLEANUP(block_report_deinit) BlockReport block;
    if (!heap_explain(heap, address, &block) || block.state == BLOCK_NONE)
        return error_create(0, "no block is at 0x%lx; 'whatis %lx' tells what is there", address, address);
    write_facts(&shell->sheet, &block, address);
    write_contents(shell, heap, &block, &choices);
    return NULL;
}

static void add_area(HeapArea *total, const HeapArea *area)
{
    total->blocks += area->blocks;
    total->bytes += area->bytes;
    total->free_blocks += area->free_blocks;
    total->free_bytes += area->free_bytes;
    total->free_at_end += area->free_at_end;
}

static Error *write_areas(Shell *shell)
{
    static const Column columns[] = {{"start", "Start", 16},
                                     {"end", "End", 16},
                                     {"blocks", "Blocks", 10},
                                     {"bytes", "In use", 7},
                                     {"free_blocks", "Free", 10},
                                     {"free_bytes", "Held", 7},
                                     {"largest_free", "Largest", 7},
                                     {"free_at_end", "At end", 7},
                                     {"name", "Area", 0},
                                     {0}};
    Heap *heap;
    Error *error = heap_for_command(shell, &heap);
    if (error)
        return error;
    Sheet *sheet = &shell->sheet;
    HeapArea total = {0};
    sheet_field(sheet, "allocator", "allocator", TEXT(heap_provider(heap)->name));
    sheet_table(sheet, "areas", columns);
    VECTOR_EACH (area, &heap_provider(heap)->areas) {
        SHEET_ROW(sheet, ADDRESS(area->range.start), ADDRESS(area->range.end), NUMBER(area->blocks), BYTES(area->bytes),
                  NUMBER(area->free_blocks), BYTES(area->free_bytes), BYTES(area->largest_free),
                  BYTES(area->free_at_end), TEXT(area->name));
        add_area(&total, area);
    }
    sheet_end(sheet);
    uint64_t between = total.free_bytes - total.free_at_end;
    sheet_field(sheet, "blocks", "blocks in use", NUMBER(total.blocks));
    sheet_field(sheet, "bytes", "bytes in use", BYTES(total.bytes));
    sheet_field(sheet, "free_bytes", "free but held", BYTES(total.free_bytes));
    sheet_field(sheet, "free_between_blocks", "of that, between blocks", BYTES(between));
    sheet_field(sheet, "fragmentation_percent", "fragmentation, in percent",
                NUMBER(100 * between / max_u64(total.bytes + between, 1)));
    return NULL;
}

static Error *list_areas(Shell *shell, const Request *request)
{
    Choices choices = {0};
    Error *error = request_parse(request, &choices, 0, 0, NULL);
    if (error)
        return error;
    if (!choices.collector && !choices.loader && !shell_means_managed(shell))
        return write_areas(shell);
    error = choices.loader || !choices.collector ? shell_write_loader_heaps(shell) : NULL;
    return error || (choices.loader && !choices.collector) ? error : shell_write_regions(shell);
}

static Error *choose_heap(Shell *shell, const Request *request)
{
    Request rest;
    Runtime *runtime;
    Error *error = request_parse(request, NULL, 0, 1, &rest);
    if (error)
        return error;
    bool wants_managed = rest.count > 0 && text_equal(rest.words[0], "managed");
    if (rest.count > 0 && !wants_managed && !text_equal(rest.words[0], "native"))
        return request_misused(request, "there is no such heap");
    if (wants_managed && (error = subject_runtime(&shell->subject, &runtime)))
        return error;
    if (rest.count > 0)
        shell->heap_choice = wants_managed ? HEAP_MANAGED : HEAP_NATIVE;
    sheet_field(&shell->sheet, "heap", "heap", TEXT(shell_means_managed(shell) ? "managed" : "native"));
    return NULL;
}

static void write_damage(Sheet *sheet, Heap *heap, const HeapDamage *damage)
{
    sheet_object(sheet, NULL, NULL);
    sheet_line(sheet, "0x%lx: %s", damage->address, damage->text);
    sheet_field(sheet, "address", NULL, ADDRESS(damage->address));
    sheet_field(sheet, "text", NULL, TEXT(damage->text));
    sheet_field(sheet, "cut_walk", "  the blocks beyond it are not known", damage->cut_walk ? FLAG(true) : UNKNOWN);
    CLEANUP(block_report_deinit) BlockReport suspect = {0};
    if (damage->suspect.start && heap_explain(heap, damage->suspect.start, &suspect) && suspect.state != BLOCK_NONE) {
        sheet_object(sheet, "suspect", "suspect:");
        write_facts(sheet, &suspect, suspect.range.start);
        sheet_end(sheet);
    }
    sheet_end(sheet);
}

static Error *verify_heap(Shell *shell, const Request *request)
{
    Heap *heap;
    Error *error = request_parse(request, NULL, 0, 0, NULL);
    if (error || (error = shell_heap(shell, &heap)) || (error = heap_verify(heap)))
        return error;
    Sheet *sheet = &shell->sheet;
    const HeapProvider *provider = heap_provider(heap);
    uint64_t blocks = 0;
    VECTOR_EACH (area, &provider->areas)
        blocks += area->blocks;
    VECTOR_EACH (note, &provider->notes)
        text_list_add_once(&shell->subject.notes, copy_text(*note));
    subject_release(&shell->subject);
    sheet_list(sheet, "damage", NULL);
    VECTOR_EACH (damage, &provider->damage)
        write_damage(sheet, heap, damage);
    sheet_end(sheet);
    sheet_field(sheet, "allocator", "allocator", TEXT(provider->name));
    sheet_field(sheet, "checked", "checked", TEXT(provider->checks));
    sheet_field(sheet, "blocks", "blocks in use", NUMBER(blocks));
    sheet_field(sheet, "errors", "errors", NUMBER(provider->damage.count));
    if (provider->damage.count == 0 && provider->why_partial)
        sheet_line(sheet, "Heap corruption cannot be ruled out: %s.", provider->why_partial);
    else if (provider->damage.count == 0)
        sheet_line(sheet, "No heap corruption detected.");
    return NULL;
}

const ShellCommand heap_commands[] = {
    {"dumpheap", "[OPTION]... [START [END]]", "list the blocks in use, and add them up by type, site or size",
     "dumpheap -stat", NEEDS_HEAP, dump_heap, dumpheap_options},
    {"dumpobj do", "ADDRESS", "show a .NET object; or a block with its state, stacks and contents",
     "dumpobj 5581f2a012a0", NEEDS_STILLNESS, dump_object, dumpobj_options},
    {"eeheap", "[-gc] [-loader]", "list the allocator's areas, with their free space", "eeheap", NEEDS_HEAP, list_areas,
     eeheap_options},
    {"heap", "[managed|native]", "choose which heap of a .NET process these commands are about", "heap native",
     NEEDS_STILLNESS, choose_heap, NULL},
    {"verifyheap", "", "look for damage to the heap", "verifyheap", NEEDS_HEAP, verify_heap, NULL},
    {0},
};
