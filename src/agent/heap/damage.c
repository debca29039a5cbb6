#include "agent/heap/damage.h"

#include "agent/heap/patterns_x86_64.h"
#include "agent/peek_x86_64.h"

/* The span from the first to the last byte that differs from the repeated word; empty if none does. */
static Range scan(Range range, uint64_t expected)
{
    Range damage = {0};
    for (Address at = align_down(range.start, 8); at < range.end; at += 8) {
        uint64_t word;
        if (!peek_word(at, &word)) {
            at = align_up(at + 1, PAGE_BYTES) - 8;
            continue;
        }
        Address byte = at;
        for (uint64_t difference = word ^ expected; difference; difference >>= 8, byte++)
            if ((difference & 0xff) && range_holds(range, byte))
                damage = (Range){damage.start ? damage.start : byte, byte + 1};
    }
    return damage;
}

typedef struct {
    Range front; /* both are the same for a slot without a live block */
    Range tail;
} Damage;

static Damage damage_of(const Block *block)
{
    if (block_is(block, SLOT_LIVE))
        return (Damage){scan(block_front_canary(block), CANARY_WORD), scan(block_tail_canary(block), CANARY_WORD)};
    Range whole = {0};
    if (block_is(block, SLOT_FREED))
        whole = scan(block_poison(block), block->start | POISON_BITS);
    else if (block_is(block, SLOT_UNUSED) && !block->extent)
        whole = scan(block->area, 0);
    return (Damage){whole, whole};
}

bool block_is_damaged(const Block *block)
{
    if ((block->head & SLOT_EXCUSED) || block_is(block, SLOT_UNUSED))
        return false;
    Damage damage = damage_of(block);
    return damage.front.start || damage.tail.start;
}

/* Whether one run of damage crosses from a packed slot into the next. Written bytes may equal the expected ones by
 * chance, so a word's worth may be missing. */
static bool runs_across(const Block *before, const Block *after)
{
    if (before->extent)
        return false;
    Range tail = damage_of(before).tail, front = damage_of(after).front;
    return tail.start && front.start && front.start - tail.end <= 8;
}

/* An overflow runs forward from the very end of its block, perhaps through many slots. */
static bool find_overflow_origin(const Block *victim, Block *origin)
{
    bool found = false;
    for (Block at = *victim, before; block_beside(&at, -1, &before) && runs_across(&before, &at); at = before) {
        if (block_is(&before, SLOT_LIVE) && damage_of(&before).tail.start == block_end(&before)) {
            *origin = before;
            found = true;
        }
    }
    return found;
}

/* An underflow runs backward from the very start of its block. */
static bool find_underflow_origin(const Block *victim, Block *origin)
{
    for (Block at = *victim; block_beside(&at, 1, origin) && runs_across(&at, origin); at = *origin)
        if (block_is(origin, SLOT_LIVE))
            return damage_of(origin).front.end == origin->start && !damage_of(origin).tail.start;
    return false;
}

static void excuse_run(const Block *block, int step)
{
    Block at = *block, beside;
    at.slot->head |= SLOT_EXCUSED;
    for (; block_beside(&at, step, &beside) && (step > 0 ? runs_across(&at, &beside) : runs_across(&beside, &at));
         at = beside)
        beside.slot->head |= SLOT_EXCUSED;
}

static Report report_write(const Block *block, Range damage, Noticed noticed)
{
    Report report = block_access_report(block, damage.start, ACCESS_WRITE, noticed);
    report.incident.length = damage.end - damage.start;
    return report;
}

/* Damage just before the next block may as well be an underflow of that one, so it is named too. */
static Report report_overflow(const Block *block, Noticed noticed)
{
    Range damage = damage_of(block).tail;
    Report report = report_write(block, damage, noticed);
    Block next;
    if (!block->extent && block_beside(block, 1, &next) && block_is(&next, SLOT_LIVE) &&
        next.start - damage.end <= 2UL * BLOCK_ALIGNMENT &&
        (damage.end == block->area.end || damage.start != block_end(block)))
        report_add_neighbour(&report, &next);
    return report;
}

static Report blame(const Block *block, Noticed noticed)
{
    Block other;
    if (find_overflow_origin(block, &other))
        return report_overflow(&other, noticed);
    Damage damage = damage_of(block);
    bool live = block_is(block, SLOT_LIVE);
    if (live && damage.tail.start == block_end(block))
        return report_overflow(block, noticed);
    if (damage.tail.start != block->start && find_underflow_origin(block, &other))
        return report_write(&other, (Range){damage.tail.start, other.start}, noticed);
    if (live && !damage.front.start)
        return report_overflow(block, noticed);
    if (!live && !block->extent && damage.front.start - block->start >= block->size &&
        block_nearest(damage.front.start, &other) && block_is(&other, SLOT_LIVE))
        return report_write(&other, damage.front, noticed);
    return report_write(block, damage.front, noticed);
}

Report damage_report(const Block *block, Noticed noticed)
{
    Report report = blame(block, noticed);
    excuse_run(block, -1);
    excuse_run(block, 1);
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
