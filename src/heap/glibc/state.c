#include "heap/glibc/state.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_DAMAGE = 100 };

bool glibc_words(const GlibcHeap *heap, Address address, uint64_t *words, size_t count)
{
    const Range all = {address, address + count * sizeof *words};
    if (address % sizeof *words != 0 || all.end < all.start || all.end > INT64_MAX)
        return false;
    for (size_t size; address < all.end; address += size) {
        const uint64_t *read = heap->words.read(heap->words.context, (Range){address, all.end}, &size);
        if (!read)
            return false;
        memcpy((char *)words + (address - all.start), read, size);
    }
    return true;
}

uint64_t glibc_word(const GlibcHeap *heap, Address address)
{
    uint64_t word = 0;
    return glibc_words(heap, address, &word, 1) ? word : 0;
}

uint64_t glibc_peek(const GlibcHeap *heap, Address address)
{
    uint64_t word;
    return target_read(heap->subject->target, address, &word, sizeof word) == sizeof word ? word : 0;
}

bool glibc_has_enough_damage(const GlibcHeap *heap)
{
    return heap->provider.damage.count >= MAX_DAMAGE;
}

void glibc_note_gap(GlibcHeap *heap, char *text)
{
    if (heap->provider.notes.count < MAX_DAMAGE)
        text_list_add_once(&heap->provider.notes, text);
    else
        free(text);
    heap_provider_falls_short(&heap->provider, "a part of the heap could not be read");
}

void glibc_complain(GlibcHeap *heap, bool in_flux, HeapDamage damage)
{
    bool is_known = glibc_has_enough_damage(heap);
    VECTOR_EACH (earlier, &heap->provider.damage)
        is_known |= earlier->address == damage.address;
    if (in_flux)
        glibc_note_gap(heap, format_text("malloc was in the middle of its work near 0x%lx, so %s", damage.address,
                                         damage.cut_walk ? "the blocks beyond that are left out"
                                                         : "a few blocks may be miscounted"));
    if (in_flux || is_known) {
        heap_damage_deinit(&damage);
        return;
    }
    *VECTOR_ADD(&heap->provider.damage) = damage;
    heap->provider.why_unjudged = "the heap is corrupt";
}

const Arena *glibc_arena_at(const GlibcHeap *heap, Address address)
{
    const Stretch *stretch = ranges_find(heap->stretches.items, heap->stretches.count, sizeof *stretch, address);
    return stretch ? stretch->arena : NULL;
}
