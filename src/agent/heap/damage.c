#include "agent/heap/damage.h"

#include "agent/heap/patterns_x86_64.h"
#include "agent/peek_x86_64.h"
#include "layout/damage.h"

static Range scan(void *unused, Range range, uint64_t expected)
{
    (void)unused;
    Range damage = {0};
    for (Address at = align_down(range.start, 8), checked = 0; at < range.end; at += 8) {
        uint64_t word;
        if (!peek_word(at, &word)) {
            at = align_up(at + 1, PAGE_BYTES) - 8;
            continue;
        }
        Address end = align_down(min_u64(range.end, align_up(at + 1, PAGE_BYTES)), MIN_SLOT);
        if (at % MIN_SLOT == 0 && at >= checked && end > at && pattern_holds(at, (checked = end) - at, expected))
            at = end - 8; /* nearly always it is whole */
        else
            damage_widen(&damage, range, at, word ^ expected);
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
