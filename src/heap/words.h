/* Serves a marker with the memory of a target. What is read is kept, as far as half of the free memory goes. */
#pragma once

#include "mark/marker.h"
#include "target/target.h"

typedef struct WordCache WordCache;

/* Both must outlive the cache. */
WordCache *word_cache_create(const Target *target, const MappingList *mappings);

/* For CLEANUP. */
void word_cache_destroy(WordCache **cache);

/* It passes over pages that are unreadable or were never written. */
WordSource word_cache_source(WordCache *cache);

/* Whether everything that has been read is kept. */
bool word_cache_is_whole(const WordCache *cache);

/* From now on the target is left alone, and what is not kept is passed over. */
void word_cache_freeze(WordCache *cache);
