/* Finds the name that a mistyped word was meant to be. It calls nothing, so the agent can use it. */
#pragma once

#include "base/text.h"

enum { MAX_TYPED_BYTES = 40 };

typedef struct {
    const char *word;
    size_t length;
    const char *name; /* the best so far, or NULL if none is near enough */
    size_t slips;     /* another must have fewer */
} Nearest;

/* One slip is allowed for every three letters. */
static inline Nearest nearest_to(const char *word, size_t length)
{
    return (Nearest){word, length, NULL, length <= MAX_TYPED_BYTES ? min_u64(length / 3, 3) + 1 : 0};
}

/* A slip is a letter too many, too few or wrong, or two that are swapped; a name that is merely cut short has one.
 * Letter case is none. The name ends at a space. */
static inline size_t count_slips(const char *word, size_t length, const char *name)
{
    uint8_t rows[3][MAX_TYPED_BYTES + 1] = {0};
    for (size_t column = 0; column <= length; column++)
        rows[0][column] = (uint8_t)column;
    size_t row = 0;
    bool is_start = false;
    while (row < MAX_TYPED_BYTES && name[row] && name[row] != ' ') {
        const uint8_t *above = rows[row % 3], *two_above = rows[(row + 2) % 3];
        uint8_t *now = rows[++row % 3];
        now[0] = (uint8_t)row;
        for (size_t column = 1; column <= length; column++) {
            char typed = ascii_lower(word[column - 1]);
            uint64_t least =
                min_u64(above[column - 1] + (typed != name[row - 1]), min_u64(above[column], now[column - 1]) + 1);
            if (row > 1 && column > 1 && typed == name[row - 2] && ascii_lower(word[column - 2]) == name[row - 1])
                least = min_u64(least, two_above[column - 2] + 1);
            now[column] = (uint8_t)least;
        }
        is_start |= now[length] == 0;
    }
    return min_u64(rows[row % 3][length], is_start ? 1 : SIZE_MAX);
}

/* `name` is in lower case, or NULL. */
static inline void nearest_consider(Nearest *nearest, const char *name)
{
    size_t slips = name && nearest->slips > 0 ? count_slips(nearest->word, nearest->length, name) : SIZE_MAX;
    if (slips < nearest->slips) {
        nearest->name = name;
        nearest->slips = slips;
    }
}
