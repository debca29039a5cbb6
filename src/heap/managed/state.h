/* The inside of the managed heap's provider. An object costs two bytes, and one bit for each of its words. */
#pragma once

#include "base/system.h"
#include "dotnet/gc_pattern.h"
#include "dotnet/gc_roots.h"
#include "heap/managed/managed.h"

enum { WORD_BYTES = sizeof(Address), WORDS_IN_STRIP = 64 };

typedef struct {
    ManagedType *type;
    ReferencePattern pattern;
    bool has_pattern;
} HeapType;

/* What objects of one type and size share. */
typedef struct {
    uint64_t size;
    uint32_t type;
    bool is_free;
    uint64_t count;
    Address first;
} Shape;

/* An object's entry is the place of its shape, unless that is too large. The flag says that it has dependents, or holds
 * static fields. */
enum { RARE_SHAPE = 0x7fff, OBJECT_IS_SPECIAL = 0x8000 };

/* Regions are mostly of this size, so an address tells which to try first. */
enum { USUAL_REGION_BYTES = 4 * MIB, RECENT_REGIONS = 4096 };

typedef struct __attribute__((packed, aligned(4))) {
    uint64_t starts; /* a bit for each word */
    uint32_t before; /* how many objects the heap has before it */
} Strip;

typedef struct {
    Range objects;
    Strip *strips;
} RegionIndex;

static inline size_t strips_for(Range objects)
{
    return (objects.end - objects.start) / WORD_BYTES / WORDS_IN_STRIP + 1;
}

typedef struct {
    HeapRoot root;
    Address value;
} ManagedRoot;

typedef struct {
    Address object;
    Address dependent;
} Dependency;

typedef struct {
    HeapProvider provider;
    HeapGraph graph;
    Subject *subject;
    Runtime *runtime;
    GcLayout layout;
    VECTOR(HeapDamage) doubts;

    WordSource words;
    Range held;
    const uint64_t *held_words; /* NULL: zeros, or unreadable */

    VECTOR(HeapType) types;
    VECTOR(Shape) shapes;
    VECTOR(uint16_t) objects; /* by number */
    Index rare_shapes;        /* likewise */
    Strip *strips;            /* of all regions */
    VECTOR(RegionIndex) regions;
    const RegionIndex *recent[RECENT_REGIONS];

    bool has_roots;
    VECTOR(ManagedRoot) roots;
    VECTOR(Dependency) dependencies; /* in order */
    Index static_slots;              /* each is a root, and no reference of the array that holds it */
} ManagedHeap;

/* Holds the rest of the address's page. */
void managed_hold(ManagedHeap *heap, Address address, Address end);

/* `end` is how far the caller means to read on. */
ALWAYS_INLINE uint64_t managed_word(ManagedHeap *heap, Address address, Address end)
{
    if (unlikely(!range_holds(heap->held, address)))
        managed_hold(heap, address, end);
    return likely(heap->held_words) ? heap->held_words[(address - heap->held.start) / WORD_BYTES] : 0;
}

ALWAYS_INLINE const Shape *managed_shape(const ManagedHeap *heap, size_t number)
{
    size_t place = heap->objects.items[number] & RARE_SHAPE;
    return &heap->shapes.items[likely(place != RARE_SHAPE) ? place : index_find(&heap->rare_shapes, number)];
}

/* The compiler's own calls a function, as not every processor has the instruction. */
ALWAYS_INLINE size_t count_bits(uint64_t bits)
{
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

ALWAYS_INLINE const RegionIndex *region_at(ManagedHeap *heap, Address address)
{
    const RegionIndex **recent = &heap->recent[address / USUAL_REGION_BYTES % RECENT_REGIONS];
    if (unlikely(!*recent || !range_holds((*recent)->objects, address)))
        *recent = ranges_find(heap->regions.items, heap->regions.count, sizeof(RegionIndex), address);
    return *recent;
}

typedef struct {
    const RegionIndex *region;
    const RegionIndex *end;
    const Strip *strip; /* the next */
    Address base;       /* of the current one */
    uint64_t starts;    /* that are left in it */
} ObjectCursor;

/* The start of the next object, or 0. */
ALWAYS_INLINE Address object_cursor_next(ObjectCursor *cursor)
{
    while (unlikely(!cursor->starts)) {
        cursor->base += (size_t)WORDS_IN_STRIP * WORD_BYTES;
        if (!cursor->strip || cursor->base >= cursor->region[-1].objects.end) {
            if (cursor->region == cursor->end)
                return 0;
            cursor->base = cursor->region->objects.start;
            cursor->strip = cursor->region++->strips;
        }
        cursor->starts = cursor->strip++->starts;
    }
    Address start = cursor->base + (size_t)__builtin_ctzll(cursor->starts) * WORD_BYTES;
    cursor->starts &= cursor->starts - 1;
    return start;
}

/* Just before the object with this number. */
ObjectCursor object_cursor_at(const ManagedHeap *heap, size_t number);

/* For the provider's table. */
void managed_each_reference(HeapProvider *provider, const GraphBlock *block, ReferenceVisitor *visit, void *context);
void managed_each_edge(const HeapProvider *provider, Range numbers, WordSource words, EdgeVisitor *visit,
                       void *context);

void managed_need_pattern(ManagedHeap *heap, HeapType *type);

/* The object or free space that holds the address. */
bool managed_find(ManagedHeap *heap, Address address, GraphBlock *block);

/* Fills the types, shapes, objects, regions and areas. */
void managed_walk(ManagedHeap *heap);

/* Fills the last group of fields, once. */
void managed_need_roots(ManagedHeap *heap);
void managed_drop_roots(ManagedHeap *heap);
