/* What is known of glibc's heap in a target. Each file of this folder adds its part, in the order of provider.c. */
#pragma once

#include "base/system.h"
#include "heap/glibc/chunks.h"
#include "heap/provider.h"

/* Minor version numbers. */
enum { OLDEST_GLIBC = 17, FIRST_SAFE_LINKING = 32, NEWEST_GLIBC = 43 };

enum { BIN_COUNT = 127, BIN_BYTES = 16, FAST_BIN_COUNT = 10 };

/* Offsets within an arena's state. */
typedef struct {
    size_t fast_bins; /* 0 if it has none */
    size_t top;
} ArenaLayout;

typedef struct {
    Range state;
    Address top;
    uint64_t system_bytes; /* that it has taken from the kernel */
    bool is_contiguous;
    bool is_locked;
    bool in_flux; /* a thread is changing it, so it may well be inconsistent */
} Arena;

/* Memory that holds nothing but chunks, after any header of its own. */
typedef struct {
    Range range;
    const Arena *arena; /* NULL for a chunk with a mapping of its own */
} Stretch;

typedef struct {
    HeapProvider provider;
    HeapGraph graph;
    Subject *subject;
    WordSource words;
    const RecordModule *module; /* libc or a static program; like the scene, only for use while opening */
    bool is_static;
    unsigned version; /* the minor number, or 0 if it is not known */

    const ArenaLayout *layout;
    VECTOR(Arena) arenas;  /* the main one first */
    Address first_break;   /* where the main arena's memory began, or 0 */
    uint64_t mapped_count; /* of the chunks that have mappings of their own */
    uint64_t mapped_bytes; /* 2.43 counts 16 too many at each realloc */
    VECTOR(int) threads_in_malloc;

    ChunkIndex chunks;
    VECTOR(Stretch) stretches;
    AddressList tcache_sized; /* chunks in use that have the size of a tcache */
    AddressList bare_tops;    /* whose first word is 0 */
} GlibcHeap;

/* Through the word source. False if the page cannot be read, or was never written. */
bool glibc_words(const GlibcHeap *heap, Address address, uint64_t *words, size_t count);

/* The same, with 0 for that. */
uint64_t glibc_word(const GlibcHeap *heap, Address address);

/* Straight from the target, so nothing around it is copied. 0 if it cannot be read. */
uint64_t glibc_peek(const GlibcHeap *heap, Address address);

/* Takes over the text. It is damage, unless malloc was stopped in the middle of changing this. */
void glibc_complain(GlibcHeap *heap, bool in_flux, HeapDamage damage);

bool glibc_has_enough_damage(const GlibcHeap *heap);

/* Takes over the text, which says what part of the heap is not known. */
void glibc_note_gap(GlibcHeap *heap, char *text);

/* Once the stretches are in order: the arena that this address is in, or NULL. */
const Arena *glibc_arena_at(const GlibcHeap *heap, Address address);
