/* The memory of a target, for those who walk its heap. Only the latest pages are kept whole. Of a process, the words
 * that could be pointers are kept for good, as far as half of the free memory goes, so that it can be let go early. */
#pragma once

#include "mark/marker.h"
#include "target/target.h"

typedef struct WordCache WordCache;

/* Both must outlive the cache. */
WordCache *word_cache_create(const Target *target, const MappingList *mappings);

/* One for another thread, which reads what this one would, but keeps nothing. */
WordCache *word_cache_create_like(const WordCache *cache);

/* For CLEANUP. */
void word_cache_destroy(WordCache **cache);

/* Both pass over pages that are unreadable or were never written, and what they give holds until the next read. The
 * first gives every word, and is quick for reading in order. In the second, a word that points nowhere may be 0. */
WordSource word_cache_source(WordCache *cache);
WordSource word_cache_pointers(WordCache *cache);

/* Makes sure that the pointers in the range are kept, if they fit. */
void word_cache_keep(WordCache *cache, Range range);

/* For a heap that needs more than pointers, and is read in order. Call it before any read. */
void word_cache_keep_nothing(WordCache *cache);

/* Whether the pointers of all that has been read are kept. */
bool word_cache_is_whole(const WordCache *cache);

/* From now on the target is left alone, and what neither this cache nor target_copy has kept is passed over. */
void word_cache_freeze(WordCache *cache);
