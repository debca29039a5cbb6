/* hold COUNT [ordered]: fills a hash table with that many blocks, at random or in order, and loses one. It prints its
 * process ID, and exits when its input ends. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct Entry {
    struct Entry *next;
} Entry;

Entry **table;
void *volatile lost;

int main(int argc, char **argv)
{
    size_t count = argc > 1 ? strtoul(argv[1], NULL, 10) : 0, buckets = count / 4 + 1;
    table = calloc(buckets, sizeof(Entry *));
    for (size_t i = 0, state = 1; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        Entry *entry = calloc(1, 16 + (state >> 60) * 4), **bucket = &table[argc > 2 ? i / 4 : (state >> 20) % buckets];
        entry->next = *bucket;
        *bucket = entry;
        if (i == count / 2)
            lost = malloc(12345);
    }
    lost = NULL;
    printf("%d\n", getpid());
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
