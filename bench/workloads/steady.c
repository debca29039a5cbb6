/* steady SECONDS [shifting]: keeps about 64M in blocks, and replaces them at random for that long. When shifting, the
 * blocks' size changes with each of its 60 phases. After each phase it prints its resident megabytes. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PHASES = 60, LIVE_BYTES = 64 << 20, SMALLEST = 64, DOUBLINGS = 10, BATCH = 10000 };

static char *blocks[LIVE_BYTES / SMALLEST];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void print_resident(void)
{
    char line[128];
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(line, sizeof line, file))
        abort();
    printf("%lu\n", strtoul(strchr(line, ' '), NULL, 10) / 256);
    fclose(file);
}

static void replace(size_t index, size_t size)
{
    free(blocks[index]);
    if ((blocks[index] = size ? malloc(size) : NULL))
        memset(blocks[index], 1, size);
}

int main(int argc, char **argv)
{
    double start = now(), seconds = argc > 1 ? strtod(argv[1], NULL) : 0;
    uint64_t state = 1;
    for (size_t phase = 0, count = 0; phase < PHASES; phase++) {
        size_t mean = (size_t)SMALLEST << (argc > 2 ? phase * 7 % DOUBLINGS : 2);
        for (size_t i = 0; argc > 2 && i < count; i++)
            replace(i, 0);
        count = LIVE_BYTES / mean;
        for (size_t done = 0; done < 4 * count || now() - start < seconds * (double)(phase + 1) / PHASES;
             done += BATCH) {
            for (int i = 0; i < BATCH; i++) {
                state = state * 6364136223846793005U + 1442695040888963407U;
                replace((state >> 32) % count, mean / 2 + (state >> 12) % mean);
            }
        }
        print_resident();
    }
    return 0;
}
