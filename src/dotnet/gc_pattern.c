#include "dotnet/gc_pattern.h"

enum { MAX_RUNS = 64 * KIB, COLLECTIBLE_INTERFACE = 6, COLLECTIBLE_DATA = 3, WORD = sizeof(Address) };

Address type_loader_handle(Runtime *runtime, Address method_table)
{
    struct {
        Address handle;
        uint32_t is_collectible;
    } data = {0};
    return SOS_LATER_CALL(runtime, COLLECTIBLE_INTERFACE, COLLECTIBLE_DATA, VALUE(method_table), OUT(&data)) &&
                   data.is_collectible
               ? data.handle
               : 0;
}

/* The description grows downwards: a count, then an offset and a size for each run. */
static void read_fixed(Runtime *runtime, Address at, uint64_t count, ReferencePattern *pattern)
{
    for (uint64_t pair[2]; count-- > 0 && runtime_read(runtime, at -= sizeof pair, pair, sizeof pair) == sizeof pair;)
        if (pair[1] % WORD == 0)
            *VECTOR_ADD(&pattern->runs) = (ReferenceRun){pair[1], pair[0]};
}

/* After a negative count come one offset, and for each run its references and the bytes that follow them. */
static void read_repeating(Runtime *runtime, Address at, uint64_t count, ReferencePattern *pattern)
{
    uint64_t first = runtime_number(runtime, at -= WORD, WORD);
    for (uint32_t pair[2]; count-- > 0 && first && first % WORD == 0;) {
        if (runtime_read(runtime, at -= sizeof pair, pair, sizeof pair) != sizeof pair || !pair[0] || pair[1] % WORD)
            return;
        *VECTOR_ADD(&pattern->runs) = (ReferenceRun){pair[1], (uint64_t)pair[0] * WORD};
        pattern->repeats_from = first;
    }
}

ReferencePattern reference_pattern_read(Runtime *runtime, const ManagedType *type)
{
    Address handle = type->data.is_free ? 0 : type_loader_handle(runtime, type->address);
    ReferencePattern pattern = {.loader = handle ? runtime_number(runtime, handle, WORD) : 0};
    Address at = type->address - WORD;
    uint64_t count = type->data.has_references ? runtime_number(runtime, at, WORD) : 0;
    if (count <= MAX_RUNS)
        read_fixed(runtime, at, count, &pattern);
    else if (-count <= MAX_RUNS)
        read_repeating(runtime, at, -count, &pattern);
    return pattern;
}
