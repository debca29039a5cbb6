#include "layout/damage.h"

static Range scan(const Scanner *scanner, Range range, uint64_t expected)
{
    return scanner->scan(scanner->context, range, expected);
}

typedef struct {
    Range front; /* both are the same for a slot without a live block */
    Range tail;
} Damage;

static Damage damage_of(const Scanner *scanner, const Block *block)
{
    if (block_is(block, SLOT_LIVE))
        return (Damage){scan(scanner, block_front_canary(block), CANARY_WORD),
                        scan(scanner, block_tail_canary(block), CANARY_WORD)};
    Range whole = {0};
    if (block_is(block, SLOT_FREED))
        whole = scan(scanner, block_poison(block), block->start | POISON_BITS);
    else if (block_is(block, SLOT_UNUSED) && !block->extent)
        whole = scan(scanner, block->area, 0);
    return (Damage){whole, whole};
}

bool damage_is_new(const Scanner *scanner, const Block *block)
{
    if ((block->head & SLOT_EXCUSED) || block_is(block, SLOT_UNUSED))
        return false;
    Damage damage = damage_of(scanner, block);
    return damage.front.start || damage.tail.start;
}

/* Whether one run of damage crosses from a packed slot into the next. Written bytes may equal the expected ones by
 * chance, so a word's worth may be missing. */
static bool runs_across(const Scanner *scanner, const Block *before, const Block *after)
{
    if (before->extent)
        return false;
    Range tail = damage_of(scanner, before).tail, front = damage_of(scanner, after).front;
    return tail.start && front.start && front.start - tail.end <= 8;
}

/* An overflow runs forward from the very end of its block, perhaps through many slots. */
static bool find_overflow_origin(const Scanner *scanner, const Block *victim, Block *origin)
{
    bool found = false;
    for (Block at = *victim, before; block_beside(&at, -1, &before) && runs_across(scanner, &before, &at);
         at = before) {
        if (block_is(&before, SLOT_LIVE) && damage_of(scanner, &before).tail.start == block_end(&before)) {
            *origin = before;
            found = true;
        }
    }
    return found;
}

/* An underflow runs backward from the very start of its block. */
static bool find_underflow_origin(const Scanner *scanner, const Block *victim, Block *origin)
{
    for (Block at = *victim; block_beside(&at, 1, origin) && runs_across(scanner, &at, origin); at = *origin)
        if (block_is(origin, SLOT_LIVE))
            return damage_of(scanner, origin).front.end == origin->start && !damage_of(scanner, origin).tail.start;
    return false;
}

static void excuse_run(const Scanner *scanner, const Block *block, int step)
{
    Block at = *block, beside;
    at.slot->head |= SLOT_EXCUSED;
    for (; block_beside(&at, step, &beside) &&
           (step > 0 ? runs_across(scanner, &at, &beside) : runs_across(scanner, &beside, &at));
         at = beside)
        beside.slot->head |= SLOT_EXCUSED;
}

/* Damage just before the next block may as well be an underflow of that one, so it is named too. */
static Blame blame_overflow(const Scanner *scanner, const Block *block)
{
    Blame blame = {.culprit = *block, .bytes = damage_of(scanner, block).tail};
    const Block *next = &blame.neighbour;
    blame.has_neighbour = !block->extent && block_beside(block, 1, &blame.neighbour) && block_is(next, SLOT_LIVE) &&
                          next->start - blame.bytes.end <= 2UL * BLOCK_ALIGNMENT &&
                          (blame.bytes.end == block->area.end || blame.bytes.start != block_end(block));
    return blame;
}

static Blame find_blame(const Scanner *scanner, const Block *block)
{
    Block other;
    if (find_overflow_origin(scanner, block, &other))
        return blame_overflow(scanner, &other);
    Damage damage = damage_of(scanner, block);
    bool live = block_is(block, SLOT_LIVE);
    if (live && damage.tail.start == block_end(block))
        return blame_overflow(scanner, block);
    if (damage.tail.start != block->start && find_underflow_origin(scanner, block, &other))
        return (Blame){.culprit = other, .bytes = {damage.tail.start, other.start}};
    if (live && !damage.front.start)
        return blame_overflow(scanner, block);
    if (!live && !block->extent && damage.front.start - block->start >= block->size &&
        block_nearest_to(block, damage.front.start, &other) && block_is(&other, SLOT_LIVE))
        return (Blame){.culprit = other, .bytes = damage.front};
    return (Blame){.culprit = *block, .bytes = damage.front};
}

Blame damage_blame(const Scanner *scanner, const Block *block)
{
    Blame blame = find_blame(scanner, block);
    excuse_run(scanner, block, -1);
    excuse_run(scanner, block, 1);
    return blame;
}
