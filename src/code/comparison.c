#include "code/comparison.h"

#include <stdlib.h>

#define MAX_CELLS ((uint64_t)GIB)

typedef struct {
    uint64_t hash;
    size_t step;
} Item;

typedef VECTOR(Item) Items;

Error *side_read(Side *side, Subject *subject)
{
    CLEANUP(namer_deinit) Namer namer = {.subject = subject, .function = &side->function};
    Error *error = body_read(&side->body, &subject->scene, &side->function.ranges);
    side->wordings = allocate(side->body.steps.count + 1, sizeof *side->wordings);
    for (size_t i = 0; i < side->body.steps.count; i++)
        side->wordings[i] = wording_of(&namer, &side->body.steps.items[i]);
    return error;
}

void side_deinit(Side *side)
{
    for (size_t i = 0; side->wordings && i < side->body.steps.count; i++)
        wording_deinit(&side->wordings[i]);
    free(side->wordings);
    body_deinit(&side->body);
    function_deinit(&side->function);
}

static bool is_padding(const Side *side, size_t step)
{
    return side->body.steps.items[step].instruction.is_idle;
}

static Items items_of(const Side *side)
{
    Items items = {0};
    for (size_t i = 0; i < side->body.steps.count; i++)
        if (!is_padding(side, i))
            *VECTOR_ADD(&items) = (Item){side->wordings[i].hash, i};
    return items;
}

/* A bit for each pair of places: whether a longest common subsequence of the rests leaves out the left item. */
static uint8_t *find_skips(const Items *left, const Items *right)
{
    size_t width = right->count;
    uint8_t *skips = allocate(left->count * width / 8 + 1, 1);
    AUTO_FREE uint32_t *lengths = allocate(width + 1, sizeof *lengths);
    for (size_t i = left->count; i-- > 0;) {
        uint32_t diagonal = 0;
        for (size_t j = width; j-- > 0;) {
            uint32_t below = lengths[j];
            skips[(i * width + j) / 8] |= (uint8_t)((below >= lengths[j + 1]) << (i * width + j) % 8);
            lengths[j] =
                left->items[i].hash == right->items[j].hash ? diagonal + 1 : (uint32_t)max_u64(below, lengths[j + 1]);
            diagonal = below;
        }
    }
    return skips;
}

/* Those that differ share rows as far as both sides have some. `open` is each side's first free row. */
static void add_different(Pairings *pairings, size_t open[2], size_t side, size_t step)
{
    if (open[side] == pairings->count)
        *VECTOR_ADD(pairings) = (Pairing){{NOT_INDEXED, NOT_INDEXED}, false};
    pairings->items[open[side]++].steps[side] = step;
}

static void pair_up(const Items *left, const Items *right, Pairings *pairings)
{
    AUTO_FREE uint8_t *skips = find_skips(left, right);
    size_t open[2] = {0};
    for (size_t i = 0, j = 0; i < left->count || j < right->count;) {
        bool has_both = i < left->count && j < right->count;
        size_t cell = i * right->count + j;
        if (has_both && left->items[i].hash == right->items[j].hash) {
            *VECTOR_ADD(pairings) = (Pairing){{left->items[i++].step, right->items[j++].step}, true};
            open[0] = open[1] = pairings->count;
        } else if (has_both ? skips[cell / 8] >> cell % 8 & 1 : i < left->count) {
            add_different(pairings, open, 0, left->items[i++].step);
        } else {
            add_different(pairings, open, 1, right->items[j++].step);
        }
    }
}

/* The run of rows that a jump leads into: an equal row, and the differing ones before it. */
static size_t run_of_target(const Side *side, const Index *runs, size_t step)
{
    size_t target = body_find(&side->body, instruction_target(&side->body.steps.items[step].instruction));
    while (target < side->body.steps.count && is_padding(side, target))
        target++;
    return target == NOT_INDEXED ? NOT_INDEXED : index_find(runs, target);
}

/* Two jumps are the same only if their targets have been set side by side too. */
static void check_jumps(const Side sides[2], Pairings *pairings)
{
    Index runs[2] = {0};
    size_t run = 0;
    VECTOR_EACH (pairing, pairings) {
        for (size_t side = 0; side < 2; side++)
            if (pairing->steps[side] != NOT_INDEXED)
                index_intern(&runs[side], pairing->steps[side], run);
        run += pairing->is_same;
    }
    VECTOR_EACH (pairing, pairings)
        pairing->is_same = pairing->is_same && run_of_target(&sides[0], &runs[0], pairing->steps[0]) ==
                                                   run_of_target(&sides[1], &runs[1], pairing->steps[1]);
    index_deinit(&runs[0]);
    index_deinit(&runs[1]);
}

Error *sides_compare(const Side sides[2], Pairings *pairings)
{
    *pairings = (Pairings){0};
    if (sides[0].body.steps.count * sides[1].body.steps.count > MAX_CELLS)
        return error_create(0, "functions of %zu and %zu instructions are too long to compare",
                            sides[0].body.steps.count, sides[1].body.steps.count);
    Items left = items_of(&sides[0]), right = items_of(&sides[1]);
    pair_up(&left, &right, pairings);
    check_jumps(sides, pairings);
    free(left.items);
    free(right.items);
    return NULL;
}
