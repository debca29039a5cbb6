#include "agent/heap/damage.h"

#include "agent/peek_x86_64.h"
#include "layout/damage.h"

static Range scan(void *unused, Range range, uint64_t expected)
{
    (void)unused;
    Range damage = {0};
    for (Address at = align_down(range.start, 8); at < range.end; at += 8) {
        uint64_t word;
        if (peek_word(at, &word))
            damage_widen(&damage, range, at, word ^ expected);
        else
            at = align_up(at + 1, PAGE_BYTES) - 8;
    }
    return damage;
}

static const Scanner scanner = {scan, NULL};

bool block_is_damaged(const Block *block)
{
    return damage_is_new(&scanner, block);
}

Report damage_report(const Block *block, Noticed noticed)
{
    Blame blame = damage_blame(&scanner, block);
    Report report = block_access_report(&blame.culprit, blame.bytes.start, ACCESS_WRITE, noticed);
    report.incident.length = blame.bytes.end - blame.bytes.start;
    if (blame.has_neighbour)
        report_add_neighbour(&report, &blame.neighbour);
    return report;
}

void damage_check(const Block *block, Noticed noticed, const Stack *stack)
{
    if (!block_is_damaged(block))
        return;
    Report report = damage_report(block, noticed);
    report.access = stack;
    report_error(&report);
}
