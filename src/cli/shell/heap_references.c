/* The commands that follow references between blocks. */
#include <stdlib.h>

#include "base/text.h"
#include "cli/shell/heap.h"
#include "heap/managed/managed.h"
#include "heap/paths.h"
#include "heap/roots.h"

/* Of a long chain, only this many steps at each end are shown. */
enum { USUAL_ROWS = 20, USUAL_CHAINS = 10, CHAIN_END_STEPS = 20 };

typedef struct {
    uint64_t top;
    uint64_t limit;
    bool all;
    bool no_stacks;
    bool only_in;
    bool only_out;
} Choices;

typedef struct {
    Choices choices;
    Heap *heap;
    bool has_block;
    Address address;
    HeapBlock block;
    Sheet *sheet;
    uint64_t shown;
} Question;

#define FIELD(field) .offset = offsetof(Choices, field)

static const Option refs_options[] = {
    {"in", NULL, "only what refers to the block", OPTION_FLAG, FIELD(only_in)},
    {"out", NULL, "only what it refers to", OPTION_FLAG, FIELD(only_out)},
    {"top", "N", "show N of each; 0 is all (default: 20)", OPTION_NUMBER, FIELD(top), .maximum = INT64_MAX},
    {0},
};

static const Option gcroot_options[] = {
    {"all", NULL, "show every root, and long chains whole (default: the nearest 10)", OPTION_FLAG, FIELD(all)},
    {"limit", "N", "show the nearest N roots", OPTION_NUMBER, FIELD(limit), .minimum = 1, .maximum = INT64_MAX},
    {"nostacks", NULL, "leave out the roots in stacks and registers", OPTION_FLAG, FIELD(no_stacks)},
    {0},
};

static const Option retained_options[] = {
    {"top", "N", "show N owners; 0 is all (default: 20)", OPTION_NUMBER, FIELD(top), .maximum = INT64_MAX},
    {0},
};

/* "[OPTION]... ADDRESS", where `least` says whether the address is needed. */
static Error *ask(Shell *shell, const Request *request, size_t least, Question *question)
{
    *question = (Question){.choices.top = USUAL_ROWS, .sheet = &shell->sheet};
    Request rest;
    Error *error = request_parse(request, &question->choices, least, 1, &rest);
    if (error ||
        ((question->has_block = rest.count) && (error = shell_address(shell, *rest.words, &question->address))))
        return error;
    if ((error = heap_for_references(shell, &question->heap)) || !question->has_block ||
        (error = heap_block_at(question->heap, question->address, &question->block)))
        return error;
    sheet_field(question->sheet, "address", NULL, ADDRESS(question->block.range.start));
    return NULL;
}

static Cell offset_in(Range block, Address address)
{
    return range_holds(block, address) || address == block.start ? NUMBER(address - block.start) : UNKNOWN;
}

static char *offset_text(Cell offset)
{
    return offset.type == CELL_NONE ? NULL : format_text("+0x%lx", offset.number);
}

static char *name_slot(const Question *question, Range holder, Address slot)
{
    HeapProvider *provider = heap_provider(question->heap);
    return provider->slot_name && range_holds(holder, slot) ? provider->slot_name(provider, holder.start, slot) : NULL;
}

/* A variable's name gets the offset of its slot. */
static char *describe_root(const HeapLink *link)
{
    HeapRoot root = *link->root;
    AUTO_FREE char *name =
        root.slot && link->slot > root.slot ? format_text("%s+0x%lx", root.name, link->slot - root.slot) : NULL;
    root.name = name ? name : root.name;
    return heap_root_describe(&root);
}

static bool write_reference(Question *question, const HeapLink *link, Range holder, Range target)
{
    AUTO_FREE char *root = link->root ? describe_root(link) : NULL;
    Cell from = link->root ? UNKNOWN : offset_in(holder, link->slot), to = offset_in(target, link->value);
    AUTO_FREE char *field = link->root ? NULL : name_slot(question, holder, link->slot);
    AUTO_FREE char *via = field ? format_text(" (from %s)", field) : NULL;
    AUTO_FREE char *from_text = offset_text(from), *to_text = to.number ? offset_text(to) : NULL;
    Range range = link->block.range;
    SHEET_ROW(question->sheet, root ? UNKNOWN : ADDRESS(range.start), root ? UNKNOWN : NUMBER(range.end - range.start),
              link->slot ? ADDRESS(link->slot) : UNKNOWN, from, TEXT(from_text), to, TEXT(to_text),
              TEXT(root ? link->root->kind : NULL), TEXT(root ? root : link->block.name), TEXT(field), TEXT(via));
    return ++question->shown != question->choices.top && !sheet_is_abandoned(question->sheet);
}

static bool write_referrer(void *context, const HeapLink *link)
{
    return write_reference(context, link, link->block.range, ((Question *)context)->block.range);
}

static bool write_referent(void *context, const HeapLink *link)
{
    return write_reference(context, link, ((Question *)context)->block.range, link->block.range);
}

static Error *write_references(Question *question, bool inward)
{
    static const Column columns[] = {
        {"address", "Address", 16}, {"size", "Size", 10},   {"slot", NULL, 0}, {"from_offset", NULL, 0},
        {NULL, "From", 7},          {"to_offset", NULL, 0}, {NULL, "To", 7},   {"root", NULL, 0},
        {"name", "Name", 0},        {"field", NULL, 0},     {NULL, "", 0},     {0}};
    Sheet *sheet = question->sheet;
    uint64_t total = 0;
    question->shown = 0;
    sheet_object(sheet, inward ? "in" : "out", inward ? "referred to by:" : "refers to:");
    sheet_table(sheet, "references", columns);
    Error *error = inward ? heap_each_referrer(question->heap, question->address, write_referrer, question, &total)
                          : heap_each_referent(question->heap, question->address, write_referent, question, &total);
    sheet_end(sheet);
    if (!error)
        sheet_field(sheet, "count", total > question->shown ? "in all, which -top 0 shows" : "in all", NUMBER(total));
    sheet_end(sheet);
    return error;
}

static Error *list_references(Shell *shell, const Request *request)
{
    Question question;
    Error *error = ask(shell, request, 1, &question);
    if (!error && (question.choices.only_in || !question.choices.only_out))
        error = write_references(&question, true);
    if (!error && (question.choices.only_out || !question.choices.only_in))
        error = write_references(&question, false);
    return error;
}

static void write_step(const Question *question, const HeapChains *chains, size_t step)
{
    HeapLink link = heap_chains_step(chains, step);
    Cell offset = link.slot ? offset_in(link.block.range, link.slot) : UNKNOWN;
    AUTO_FREE char *field = name_slot(question, link.block.range, link.slot), *number = offset_text(offset);
    AUTO_FREE char *via = number ? format_text(" (at %s)", field ? field : number) : NULL;
    SHEET_ROW(question->sheet, TEXT("->"), ADDRESS(link.block.range.start), TEXT(link.block.name), offset, TEXT(field),
              TEXT(via));
}

static void write_chain(const Question *question, HeapChains *chains, size_t chain)
{
    static const Column columns[] = {{NULL, "", 4},
                                     {"address", "", 16},
                                     {"name", "", 0},
                                     {"offset", NULL, 0},
                                     {"field", NULL, 0},
                                     {NULL, "", 0},
                                     {0}};
    Sheet *sheet = question->sheet;
    size_t length = heap_chains_choose(chains, chain);
    size_t omitted = question->choices.all ? 0 : length - min_u64(length, 2UL * CHAIN_END_STEPS);
    HeapLink start = heap_chains_step(chains, 0);
    AUTO_FREE char *root = describe_root(&start);
    sheet_object(sheet, NULL, NULL);
    sheet_line(sheet, "%s:", root);
    sheet_field(sheet, "root", NULL, TEXT(root));
    sheet_field(sheet, "kind", NULL, TEXT(start.root->kind));
    sheet_field(sheet, "tid", NULL, start.root->tid ? NUMBER(start.root->tid) : UNKNOWN);
    sheet_field(sheet, "slot", NULL, start.slot ? ADDRESS(start.slot) : UNKNOWN);
    if (start.slot)
        sheet_line(sheet, "  %016lx", start.slot);
    sheet_field(sheet, "length", NULL, NUMBER(length));
    sheet_table(sheet, "chain", columns);
    for (size_t step = 1; step <= length && !sheet_is_abandoned(sheet); step++) {
        if (omitted && step == CHAIN_END_STEPS + 1) {
            sheet_line(sheet, "  ... %zu more, which -all shows", omitted);
            step += omitted;
        }
        write_step(question, chains, step);
    }
    sheet_end(sheet);
    sheet_field(sheet, "omitted", NULL, omitted ? NUMBER(omitted) : UNKNOWN);
    sheet_end(sheet);
    sheet_line(sheet, "%s", "");
}

static bool starts_in_a_frame(HeapChains *chains, size_t chain)
{
    heap_chains_choose(chains, chain);
    const char *kind = heap_chains_step(chains, 0).root->kind;
    return text_equal(kind, root_kind_name(ROOT_STACK)) || text_equal(kind, root_kind_name(ROOT_REGISTER));
}

static Error *find_roots(Shell *shell, const Request *request)
{
    Question question;
    CLEANUP(heap_chains_destroy) HeapChains *chains = NULL;
    Error *error = ask(shell, request, 1, &question);
    if (error || (error = heap_chains_find(question.heap, question.address, &chains)))
        return error;
    Sheet *sheet = &shell->sheet;
    const Choices *choices = &question.choices;
    size_t count = 0, shown = choices->limit ? choices->limit : choices->all ? SIZE_MAX : USUAL_CHAINS;
    sheet_list(sheet, "roots", NULL);
    for (size_t i = 0; i < heap_chains_count(chains) && !sheet_is_abandoned(sheet); i++)
        if (!(choices->no_stacks && starts_in_a_frame(chains, i)) && count++ < shown)
            write_chain(&question, chains, i);
    sheet_end(sheet);
    sheet_field(sheet, "count", NULL, NUMBER(count));
    sheet_line(sheet, "Found %zu unique root%s.%s", count, count == 1 ? "" : "s",
               count == 0 && heap_chains_count(chains) ? " Only stacks or registers keep it alive."
               : count == 0 && managed_layout(heap_provider(question.heap))
                   ? " The object is garbage that has not been collected yet."
               : count == 0    ? " The block is lost; 'refs' shows any lost blocks that refer to it."
               : shown < count ? " These are the nearest; -all shows the rest."
                               : "");
    return NULL;
}

static Error *measure_object(Shell *shell, const Request *request)
{
    Question question;
    Error *error = ask(shell, request, 1, &question);
    if (error)
        return error;
    sheet_line(&shell->sheet, "Objects which %016lx (%s) transitively keeps alive:", question.block.range.start,
               question.block.name);
    return write_statistics(&shell->sheet, question.heap,
                            &(BlockFilter){.has_holder = true, .holder = question.address});
}

static Error *list_owners(Shell *shell, const Request *request)
{
    static const Column columns[] = {
        {"bytes", "Retained", 13}, {"count", "Count", 10}, {"address", "Address", 16}, {"name", "Owner", 0}, {0}};
    Question question;
    CLEANUP(heap_owners_deinit) HeapOwners owners = {0};
    HeapOwner whole = {0};
    Error *error = ask(shell, request, 0, &question);
    if (!error)
        error = question.has_block
                    ? heap_owners_within(question.heap, question.address, question.choices.top, &owners, &whole)
                    : heap_owners(question.heap, question.choices.top, &owners);
    if (error)
        return error;
    Sheet *sheet = &shell->sheet;
    if (question.has_block) {
        sheet_field(sheet, "name", "owner", TEXT(whole.name));
        sheet_field(sheet, "count", "blocks that would be lost with it, itself included", NUMBER(whole.blocks));
        sheet_field(sheet, "bytes", "their bytes", NUMBER(whole.bytes));
    }
    free(whole.name);
    sheet_table(sheet, "owners", columns);
    VECTOR_EACH (owner, &owners)
        SHEET_ROW(sheet, NUMBER(owner->bytes), NUMBER(owner->blocks), owner->block ? ADDRESS(owner->block) : UNKNOWN,
                  TEXT(owner->name));
    sheet_end(sheet);
    return NULL;
}

const ShellCommand reference_commands[] = {
    {"gcroot", "[OPTION]... ADDRESS", "show the shortest chain to a block from each root", "gcroot 5581f2a012a0",
     NEEDS_REFERENCES, find_roots, gcroot_options},
    {"refs", "[OPTION]... ADDRESS", "list what refers to a block, and what it refers to", "refs -in 5581f2a012a0",
     NEEDS_REFERENCES, list_references, refs_options},
    {"objsize", "ADDRESS", "add up all that can be reached from a block", "objsize 5581f2a012a0", NEEDS_REFERENCES,
     measure_object, NULL},
    {"retained", "[-top N] [ADDRESS]", "list the biggest owners: of the whole heap, or within what a block owns",
     "retained", NEEDS_REFERENCES, list_owners, retained_options},
    {0},
};
