/* TARGET ROUNDS SAMPLE...: runs a fuzz target on seeded mutations of the samples, for builds without libFuzzer. */
#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SAMPLE_BYTES = 4 << 20 };

static size_t below(size_t limit)
{
    return limit ? (size_t)random() % limit : 0;
}

static size_t mutate(uint8_t *data, size_t size)
{
    static const char telling[] = "\0\1\x7f\x80\xff\n \"0179[]{}#x";
    size_t at = below(size), length = 1 + below(size - at < 16 ? size - at : 16);
    switch (below(8)) {
    case 0:
        return below(4) ? size : at;
    case 1:
        memmove(data + at, data + at + length, size - at - length);
        return size - length;
    case 2:
        memmove(data + at, data + below(size - length), length);
        return size;
    case 3:
    case 4:
        data[at] = (uint8_t)telling[below(sizeof telling - 1)];
        return size;
    default:
        data[at] ^= (uint8_t)(1 << below(8));
        return size;
    }
}

int main(int argc, char **argv)
{
    static uint8_t sample[MAX_SAMPLE_BYTES], mutant[MAX_SAMPLE_BYTES];
    long rounds = argc > 2 ? strtol(argv[1], NULL, 10) : 0, runs = 0;
    srandom(1);
    for (int i = 2; i < argc; i++) {
        FILE *file = fopen(argv[i], "re");
        if (!file)
            return EXIT_FAILURE;
        size_t whole = fread(sample, 1, sizeof sample, file);
        fclose(file);
        for (long round = 0; round <= rounds; round++, runs++) {
            size_t size = whole;
            memcpy(mutant, sample, whole);
            for (size_t changes = round ? 1 + below(4) : 0; changes > 0 && size > 0; changes--)
                size = mutate(mutant, size);
            uint8_t *exact = memcpy(malloc(size + !size), mutant, size); /* so that ASan sees a read past its end */
            LLVMFuzzerTestOneInput(exact, size);
            free(exact);
        }
    }
    printf("%ld runs\n", runs);
    return runs > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
