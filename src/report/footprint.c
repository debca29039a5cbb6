#include "report/footprint.h"

#include "base/writer.h"
#include "report/json_parts.h"
#include "report/text_parts.h"

enum { FIGURE_BYTES = 40 };

/* With its sign, in the text. */
static Cell change_text(char buffer[FIGURE_BYTES], int64_t change, void (*write)(Writer *, uint64_t))
{
    Writer writer = writer_over(buffer, FIGURE_BYTES);
    writer_text(&writer, change > 0 ? "+" : change < 0 ? "-" : "");
    write(&writer, change < 0 ? -(uint64_t)change : (uint64_t)change);
    return TEXT(buffer);
}

static Cell bytes_if(bool is_known, int64_t bytes)
{
    return is_known ? BYTES((uint64_t)bytes) : UNKNOWN;
}

static void write_amount(Sheet *sheet, const char *key, MemoryAmount amount, bool has_residence)
{
    sheet_object(sheet, key, NULL);
    sheet_field(sheet, "resident", NULL, bytes_if(has_residence, amount.resident));
    sheet_field(sheet, "swapped", NULL, bytes_if(has_residence, amount.swapped));
    sheet_field(sheet, "address_space", NULL, bytes_if(true, amount.address_space));
    sheet_end(sheet);
}

static bool is_known_kind(MemoryKind kind, bool has_heap)
{
    return has_heap || (kind != MEMORY_HEAP_USED && kind != MEMORY_HEAP_FREE);
}

/* The total is a row only in the text. */
static void write_kind(Sheet *sheet, const Footprint *footprint, MemoryKind kind)
{
    const FootprintGrowth *growth = &footprint->growth;
    bool is_total = kind == MEMORY_KIND_COUNT, resides = footprint->has_residence;
    MemoryAmount amount = is_total ? footprint->total : footprint->kinds[kind],
                 change = is_total ? growth->total : growth->kinds[kind];
    const char *title = is_total                                              ? "total"
                        : kind == MEMORY_ANONYMOUS && !footprint->heaps.count ? "anonymous, with the heap"
                                                                              : memory_kind_names[kind].title;
    char text[FIGURE_BYTES];
    FILE *json = sheet->json;
    sheet->json = is_total ? NULL : json;
    SHEET_ROW(sheet, TEXT(is_total ? NULL : memory_kind_names[kind].key), TEXT(title),
              bytes_if(resides, amount.resident), bytes_if(resides, amount.swapped),
              bytes_if(true, amount.address_space),
              is_known_kind(kind, growth->has_heap)
                  ? change_text(text, growth->has_residence ? change.resident + change.swapped : change.address_space,
                                writer_size)
                  : UNKNOWN);
    sheet->json = json;
}

static void write_shares(Sheet *sheet, const Footprint *footprint, MemoryKind kind)
{
    FILE *json = sheet->json;
    sheet->json = NULL;
    VECTOR_EACH (heap, &footprint->heaps) {
        MemoryAmount amount = kind == MEMORY_HEAP_USED ? heap->used : heap->free;
        AUTO_FREE char *title = format_text("  %s", heap->name);
        SHEET_ROW(sheet, UNKNOWN, TEXT(title), bytes_if(footprint->has_residence, amount.resident),
                  bytes_if(footprint->has_residence, amount.swapped), bytes_if(true, amount.address_space), UNKNOWN);
    }
    sheet->json = json;
}

static void write_limit(Sheet *sheet, const Footprint *footprint)
{
    char text[4 * FIGURE_BYTES];
    Writer writer = WRITER_OVER(text);
    writer_size(&writer, footprint->limit);
    writer_text(&writer, ", of which its processes use ");
    writer_size(&writer, footprint->limit_usage);
    if (footprint->has_residence)
        sheet_line(sheet, "cgroup limit: %s", footprint->limit ? text : "none");
    sheet_field(sheet, "limit", NULL, bytes_if(footprint->limit, (int64_t)footprint->limit));
    sheet_field(sheet, "limit_usage", NULL, bytes_if(footprint->limit, (int64_t)footprint->limit_usage));
}

void sheet_footprint_kinds(Sheet *sheet, const Footprint *footprint)
{
    const Column columns[] = {{"kind", NULL, 0},
                              {NULL, "Kind", -24},
                              {"resident", footprint->has_residence ? "Resident" : NULL, 9},
                              {"swapped", footprint->total.swapped ? "Swapped" : NULL, 9},
                              {"address_space", "Address space", 14},
                              {NULL, footprint->growth.is_known ? "Change" : NULL, 9}, /* or the end */
                              {0}};
    sheet_table(sheet, "kinds", columns);
    for (MemoryKind kind = 0; kind <= MEMORY_KIND_COUNT; kind++) {
        if (is_known_kind(kind, footprint->heaps.count > 0))
            write_kind(sheet, footprint, kind);
        if (footprint->heaps.count > 1 && (kind == MEMORY_HEAP_USED || kind == MEMORY_HEAP_FREE))
            write_shares(sheet, footprint, kind);
    }
    sheet_end(sheet);
    write_amount(sheet, "total", footprint->total, footprint->has_residence);
    write_limit(sheet, footprint);
}

static void write_groups(Sheet *sheet, const FootprintGroups *groups, size_t top, bool are_changes)
{
    static const Column columns[] = {{"blocks", NULL, 0}, {"bytes", NULL, 0},          {NULL, "Blocks", 12},
                                     {NULL, "Bytes", 9},  {"name", "Type or size", 0}, {0}};
    size_t shown = min_u64(groups->count, top ? top : SIZE_MAX);
    sheet_table(sheet, "groups", columns);
    for (size_t i = 0; i < shown; i++) {
        const FootprintGroup *group = &groups->items[i];
        char blocks[FIGURE_BYTES], bytes[FIGURE_BYTES];
        SHEET_ROW(sheet, NUMBER(group->blocks), NUMBER(group->bytes),
                  are_changes ? change_text(blocks, group->blocks, writer_grouped) : NUMBER(group->blocks),
                  are_changes ? change_text(bytes, group->bytes, writer_size) : bytes_if(true, group->bytes),
                  TEXT(group->name));
    }
    sheet_end(sheet);
    if (shown < groups->count)
        sheet_line(sheet, "... and %zu more; --top 0 shows all", groups->count - shown);
}

static void write_heap_heading(Sheet *sheet, const FootprintHeap *heap)
{
    char text[4 * FIGURE_BYTES];
    Writer writer = WRITER_OVER(text);
    writer_size(&writer, heap->bytes);
    writer_text(&writer, " in ");
    writer_count(&writer, heap->blocks, "block", "s");
    sheet_line(sheet, "%s", "");
    sheet_line(sheet, "%s: %s", heap->name, text);
}

void text_write_footprint(TextOutput out, const Footprint *footprint, size_t top)
{
    Sheet sheet = {.text = out};
    put(out, BOLD, "inquest: ");
    put(out, BOLD, footprint->verdict);
    put_process(out, footprint->program, footprint->pid);
    fputc('\n', out.stream);
    sheet_footprint_kinds(&sheet, footprint);
    VECTOR_EACH (heap, &footprint->heaps) {
        write_heap_heading(&sheet, heap);
        if (!footprint->growth.has_heap && heap->groups.count > 0)
            write_groups(&sheet, &heap->groups, top, false);
    }
    if (footprint->growth.groups.count > 0) {
        sheet_line(&sheet, "%s", "");
        sheet_line(&sheet, "changes in %s:", footprint->heaps.count > 1 ? "these heaps" : "the heap");
        write_groups(&sheet, &footprint->growth.groups, top, true);
    }
    fputc('\n', out.stream);
    char pause[FIGURE_BYTES];
    Writer writer = WRITER_OVER(pause);
    writer_duration(&writer, footprint->pause);
    VECTOR_EACH (note, &footprint->notes)
        put_line(out, DIM, "note: ", *note);
    if (footprint->pause)
        sheet_line(&sheet, "The process was stopped for %s; --no-heap avoids that.", pause);
    put_line(out, GREEN, "next: ", footprint->next);
}

static void write_heaps(Sheet *sheet, const Footprint *footprint)
{
    sheet_list(sheet, "heaps", NULL);
    VECTOR_EACH (heap, &footprint->heaps) {
        sheet_object(sheet, NULL, NULL);
        sheet_field(sheet, "name", NULL, TEXT(heap->name));
        sheet_field(sheet, "blocks", NULL, NUMBER(heap->blocks));
        sheet_field(sheet, "bytes", NULL, NUMBER(heap->bytes));
        write_amount(sheet, "in_use", heap->used, footprint->has_residence);
        write_amount(sheet, "free", heap->free, footprint->has_residence);
        write_groups(sheet, &heap->groups, 0, false);
        sheet_end(sheet);
    }
    sheet_end(sheet);
}

static void write_growth(Sheet *sheet, const FootprintGrowth *growth)
{
    static const Column columns[] = {
        {"kind", NULL, 0}, {"resident", NULL, 0}, {"swapped", NULL, 0}, {"address_space", NULL, 0}, {0}};
    sheet_object(sheet, "growth", NULL);
    sheet_field(sheet, "seconds", NULL, growth->seconds ? NUMBER(growth->seconds) : UNKNOWN);
    sheet_table(sheet, "kinds", columns);
    for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++)
        if (is_known_kind(kind, growth->has_heap))
            SHEET_ROW(sheet, TEXT(memory_kind_names[kind].key),
                      bytes_if(growth->has_residence, growth->kinds[kind].resident),
                      bytes_if(growth->has_residence, growth->kinds[kind].swapped),
                      NUMBER(growth->kinds[kind].address_space));
    sheet_end(sheet);
    write_amount(sheet, "total", growth->total, growth->has_residence);
    if (growth->has_heap)
        write_groups(sheet, &growth->groups, 0, true);
    sheet_end(sheet);
}

void json_write_footprint(FILE *stream, const Footprint *footprint)
{
    Sheet sheet = {.json = stream};
    fputc('{', stream);
    sheet_field(&sheet, "format", NULL, NUMBER(JSON_FORMAT));
    sheet_list(&sheet, "findings", NULL);
    sheet_end(&sheet);
    sheet_field(&sheet, "pid", NULL, footprint->pid ? NUMBER(footprint->pid) : UNKNOWN);
    sheet_field(&sheet, "program", NULL, TEXT(footprint->program));
    sheet_field(&sheet, "time", NULL, footprint->time ? NUMBER(footprint->time) : UNKNOWN);
    sheet_field(&sheet, "verdict", NULL, TEXT(footprint->verdict));
    sheet_field(&sheet, "next", NULL, TEXT(footprint->next));
    sheet_field(&sheet, "pause_ns", NULL, footprint->pause ? NUMBER(footprint->pause) : UNKNOWN);
    sheet_object(&sheet, "memory", NULL);
    sheet_footprint_kinds(&sheet, footprint);
    sheet_field(&sheet, "stacks", NULL, NUMBER(footprint->stacks));
    write_heaps(&sheet, footprint);
    sheet_end(&sheet);
    if (footprint->growth.is_known)
        write_growth(&sheet, &footprint->growth);
    json_t *notes = json_object();
    add_notes(notes, &footprint->notes);
    fputs(", ", stream);
    json_dumpf(notes, stream, JSON_EMBED | JSON_ENSURE_ASCII);
    json_decref(notes);
    fputs("}\n", stream);
}
