/* Short names for compiler attributes, and arithmetic that every layer needs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
#define HIDDEN __attribute__((visibility("hidden")))
#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* An address in the watched program, which need not be this process. */
typedef uint64_t Address;

typedef struct {
    Address start;
    Address end;
} Range;

enum { KIB = 1 << 10, MIB = 1 << 20, GIB = 1 << 30 };

ALWAYS_INLINE uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

ALWAYS_INLINE uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

ALWAYS_INLINE bool range_holds(Range range, Address address)
{
    return address >= range.start && address < range.end;
}

/* Either may be empty. */
ALWAYS_INLINE Range range_union(Range a, Range b)
{
    return a.start >= a.end ? b : b.start >= b.end ? a : (Range){min_u64(a.start, b.start), max_u64(a.end, b.end)};
}

ALWAYS_INLINE bool is_power_of_two(uint64_t value)
{
    return value != 0 && (value & (value - 1)) == 0;
}

ALWAYS_INLINE uint64_t align_down(uint64_t value, uint64_t power_of_two)
{
    return value & ~(power_of_two - 1);
}

ALWAYS_INLINE uint64_t align_up(uint64_t value, uint64_t power_of_two)
{
    return align_down(value + power_of_two - 1, power_of_two);
}

/* The position of the highest set bit. `value` is not zero. */
ALWAYS_INLINE unsigned log2_floor(uint64_t value)
{
    return 63 ^ (unsigned)__builtin_clzll(value);
}

/* `a * b`, or SIZE_MAX where that overflows. */
ALWAYS_INLINE size_t saturating_product(size_t a, size_t b)
{
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}
