#include "logs/tangle.h"

#include <stdlib.h>
#include <string.h>

#include "base/index.h"

static size_t count_tables(Report *const *reports, size_t count)
{
    size_t tables = 0;
    for (size_t i = 0; i < count; i++)
        tables += reports[i]->tables;
    return tables;
}

bool tangle_has_all_tables(Report *const *reports, size_t count)
{
    size_t headers = 0, first_stacks = 0;
    for (size_t i = 0; i < count; i++) {
        headers += reports[i]->header.part != PART_NONE;
        VECTOR_EACH (stack, &reports[i]->stacks)
            first_stacks += stack->heading.part == PART_HEADING && stack->heading.role == ROLE_ACCESS;
    }
    return count_tables(reports, count) >= max_u64(max_u64(headers, first_stacks), 2);
}

static bool is_same_module(const LoggedModule *a, const LoggedModule *b)
{
    return a->name && b->name && strcmp(a->name, b->name) == 0 && a->id_size == b->id_size &&
           memcmp(a->id, b->id, a->id_size) == 0 && a->unloaded == b->unloaded;
}

typedef struct {
    const LoggedModule *module;
    size_t votes;
    bool disputed;
} Ballot;

typedef struct {
    Index by_number;
    VECTOR(Ballot) ballots;
} Poll;

static void vote(Poll *poll, const LogItem *row)
{
    size_t place = index_intern(&poll->by_number, row->number, poll->ballots.count);
    if (place == poll->ballots.count)
        VECTOR_ADD(&poll->ballots)->module = &row->module;
    Ballot *ballot = &poll->ballots.items[place];
    ballot->votes++;
    ballot->disputed |= !is_same_module(ballot->module, &row->module);
}

static void settle_agreed(Desk *desk, Report *report, const Poll *poll, size_t tables)
{
    VECTOR_EACH (slot, &report->slots) {
        size_t place = slot->line ? index_find(&poll->by_number, slot->item.index) : NOT_INDEXED;
        const Ballot *ballot = place < poll->ballots.count ? &poll->ballots.items[place] : NULL;
        if (ballot && !ballot->disputed && ballot->votes >= tables)
            report_settle(desk, report, slot, ballot->module);
    }
}

void tangle_settle(Desk *desk, Report *const *reports, size_t count)
{
    *VECTOR_ADD(&reports[count - 1]->notes) =
        copy_text("the lines of several reports are interleaved, and no prefix tells them apart; a frame stays as it "
                  "was unless all their module tables agree on it");
    if (!tangle_has_all_tables(reports, count))
        return;
    Poll poll = {0};
    for (size_t i = 0; i < count; i++)
        VECTOR_EACH (row, &reports[i]->rows)
            vote(&poll, row);
    for (size_t i = 0, tables = count_tables(reports, count); i < count; i++)
        settle_agreed(desk, reports[i], &poll, tables);
    index_deinit(&poll.by_number);
    free(poll.ballots.items);
}
