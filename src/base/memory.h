/* Allocation and growable arrays for everything but the agent. None of it returns without memory. */
#pragma once

#include "base/compiler.h"

#define NEW(Type) ((Type *)allocate(1, sizeof(Type)))
#define AUTO_FREE CLEANUP(free_indirect)

/* What is called when memory has run out, in place of abort. It must end the process. */
void memory_on_exhaustion(void (*end)(void));

/* Zero-filled. */
void *allocate(size_t count, size_t size);

/* For copying whole pages in bulk. It starts a page and is not filled. A large block from malloc starts 16 bytes into
 * one, and some processors copy to there at a quarter of their speed. */
void *allocate_pages(size_t size);

/* What is added is not filled. */
void *reallocate_array(void *items, size_t count, size_t size);

/* Copies NULL as NULL. */
char *copy_text(const char *text);
char *copy_text_prefix(const char *text, size_t length);
PRINTF_LIKE(1) char *format_text(const char *format, ...);

/* Frees the pointer that `variable` points to. */
void free_indirect(void *variable);

/* A growable array; all zeros is an empty one. */
#define VECTOR(Type)     \
    struct {             \
        Type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* Appends a zero-filled item and yields a pointer to it, which holds until the next append. */
#define VECTOR_ADD(vector)                                                                                         \
    ((vector)->items =                                                                                             \
         vector_grow((vector)->items, (vector)->count, &(vector)->capacity, sizeof(__typeof__(*(vector)->items))), \
     &(vector)->items[(vector)->count++])

#define VECTOR_EACH(item, vector) \
    for (__typeof__(*(vector)->items) *item = (vector)->items; item && item < (vector)->items + (vector)->count; item++)

void *vector_grow(void *items, size_t count, size_t *capacity, size_t item_size);
