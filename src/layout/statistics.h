/* What --stats counts, and the words for it. */
#pragma once

#include "base/writer.h"

/* Name in the code, and key in JSON. */
#define FIGURES(X)                           \
    X(FIGURE_ALLOCATIONS, "allocations")     \
    X(FIGURE_FREES, "frees")                 \
    X(FIGURE_ALLOCATED, "allocated_bytes")   \
    X(FIGURE_PEAK, "peak_bytes")             \
    X(FIGURE_LIFETIME, "mean_lifetime_ns")   \
    X(FIGURE_IN_USE, "bytes_in_use")         \
    X(FIGURE_PEAK_TIME, "peak_at_ns")        \
    X(FIGURE_ELAPSED, "elapsed_ns")          \
    X(FIGURE_PAGED, "paged_blocks")          \
    X(FIGURE_STACKS, "distinct_stacks")      \
    X(FIGURE_HEAP_RESIDENT, "heap_resident") \
    X(FIGURE_TABLES_RESIDENT, "tables_resident")

#define AS_ENUMERATOR(id, name) id,
typedef enum { FIGURES(AS_ENUMERATOR) FIGURE_COUNT } Figure;
#undef AS_ENUMERATOR

/* A site or stack has only the first few. */
enum { SITE_FIGURES = FIGURE_LIFETIME + 1 };

/* Bucket N counts the sizes up to 16 << N that the one before it does not. */
enum { SIZE_BUCKETS = 38, FIRST_BUCKET_SHIFT = 4 };

typedef enum { RANKING_NONE, RANKING_PEAK, RANKING_BUSIEST, RANKING_SHORTEST, RANKING_COUNT } Ranking;

/* Of a whole process, or of one entry in a ranking. */
typedef struct {
    Ranking ranking;
    uint32_t site;
    uint64_t figures[FIGURE_COUNT];
    uint64_t sizes[SIZE_BUCKETS];
} Statistics;

/* Each ends with NULL. */
extern const char *const figure_names[], *const ranking_names[];

static inline unsigned size_bucket(uint64_t size)
{
    return size <= 1 << FIRST_BUCKET_SHIFT ? 0 : log2_floor(size - 1) + 1 - FIRST_BUCKET_SHIFT;
}

uint64_t statistics_rate(const Statistics *statistics, Figure figure);

/* Whole lines for a process; for an entry of a ranking, one line without its end. */
void statistics_write(Writer *writer, const Statistics *statistics);
