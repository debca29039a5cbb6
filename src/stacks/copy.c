#include "stacks/copy.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_PIECE_BYTES = 64 * KIB, LATER_PIECE_BYTES = 8 * MIB };

void stack_copy_deinit(StackCopy *copy)
{
    for (size_t i = 0; i < MAX_STACK_PIECES; i++)
        free(copy->bytes[i]);
    *copy = (StackCopy){.scene = copy->scene};
}

static void read_piece(StackCopy *copy, size_t index, Address start)
{
    const Mapping *mapping = mappings_find(&copy->scene->mappings, start + RED_ZONE_BYTES);
    start = mapping ? max_u64(start, mapping->range.start) : start;
    size_t size = min_u64(index ? LATER_PIECE_BYTES : FIRST_PIECE_BYTES,
                          mapping ? mapping->range.end - start : FIRST_PIECE_BYTES);
    free(copy->bytes[index]);
    copy->bytes[index] = malloc(size);
    copy->ranges[index] = (Range){
        start, start + (copy->bytes[index] ? target_read(copy->scene->target, start, copy->bytes[index], size) : 0)};
}

void stack_copy_take(StackCopy *copy, Address sp)
{
    copy->count = max_u64(copy->count, 1);
    copy->ranges[0].start = sp - RED_ZONE_BYTES;
    for (size_t i = 0; i < copy->count; i++)
        read_piece(copy, i, copy->ranges[i].start);
}

bool stack_copy_widen(StackCopy *copy)
{
    if (!copy->missed || copy->count == MAX_STACK_PIECES || !mappings_find(&copy->scene->mappings, copy->missed))
        return false;
    Address start = copy->missed - RED_ZONE_BYTES;
    copy->ranges[copy->count++] = (Range){start, start};
    copy->missed = 0;
    return true;
}

static bool read_word(void *context, Address address, uint64_t *word)
{
    StackCopy *copy = context;
    for (size_t i = 0; i < copy->count; i++) {
        if (range_holds(copy->ranges[i], address) && copy->ranges[i].end - address >= sizeof *word) {
            memcpy(word, copy->bytes[i] + (address - copy->ranges[i].start), sizeof *word);
            return true;
        }
    }
    copy->missed = copy->missed ? copy->missed : address;
    if (!copy->is_still)
        return false;
    if (stack_copy_widen(copy))
        read_piece(copy, copy->count - 1, copy->ranges[copy->count - 1].start);
    return target_read(copy->scene->target, address, word, sizeof *word) == sizeof *word;
}

void stack_copy_walk(StackCopy *copy, Registers registers, Unwound *unwound)
{
    copy->missed = 0;
    unwinder_walk(copy->scene->unwinder, registers, &(WordReader){read_word, copy}, unwound);
}
