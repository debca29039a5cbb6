/* A small cache with a real bug: an entry is evicted while a caller still holds it. Run alone it seems to work, since
 * freed memory keeps its contents for a while. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CAPACITY = 4 };

typedef struct {
    char key[24];
    long hits;
} Entry;

static Entry *entries[CAPACITY];
static size_t oldest;

static void evict(size_t index)
{
    free(entries[index]);
    entries[index] = NULL;
}

static Entry *cache_get(const char *key)
{
    for (size_t i = 0; i < CAPACITY; i++)
        if (entries[i] && strcmp(entries[i]->key, key) == 0)
            return entries[i];
    Entry *entry = calloc(1, sizeof *entry);
    if (!entry)
        abort();
    snprintf(entry->key, sizeof entry->key, "%s", key);
    size_t index = oldest++ % CAPACITY;
    evict(index);
    return entries[index] = entry;
}

static void render_page(void)
{
    static const char *const parts[] = {"header", "menu", "article", "footer"};
    Entry *page = cache_get("index");
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        cache_get(parts[i])->hits++;
    printf("page served %ld times\n", page->hits + 1);
}

int main(void)
{
    render_page();
    return 0;
}
