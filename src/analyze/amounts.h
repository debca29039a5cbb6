/* Sizes in words, for the rules about heaps. */
#pragma once

#include "layout/incident.h"

/* Less memory than this is not worth a finding. */
enum { LEAST_WASTE = 64 * MIB };

typedef struct {
    char text[96];
} Amount;

static inline Amount size_of(uint64_t bytes)
{
    Amount amount;
    Writer writer = WRITER_OVER(amount.text);
    writer_size(&writer, bytes);
    return amount;
}

/* `noun` gets an "s" where it needs one. */
static inline Amount count_of(uint64_t count, const char *noun)
{
    Amount amount;
    Writer writer = WRITER_OVER(amount.text);
    writer_count(&writer, count, noun, "s");
    return amount;
}
