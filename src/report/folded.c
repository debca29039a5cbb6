#include "report/folded.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/index.h"
#include "report/profile_names.h"
#include "report/text_parts.h"

static void write_frame(FILE *stream, const Frame *frame)
{
    AUTO_FREE char *name = frame_label(frame);
    for (char *separator = name; (separator = strchr(separator, ';'));)
        *separator = ':';
    put((TextOutput){stream, false}, PLAIN, name);
}

static void write_frames(FILE *stream, const CallStack *stack, LineForm form)
{
    size_t count = stack->frames.count, all = count + stack_is_rootless(stack);
    for (size_t i = 0; i < all; i++) {
        size_t place = form == LINES_FOLDED ? all - 1 - i : i;
        fputs(i == 0 ? "" : form == LINES_FOLDED ? ";" : ",", stream);
        if (place < count)
            write_frame(stream, &stack->frames.items[place]);
        else
            fputs(UNKNOWN_ROOT, stream);
    }
}

void folded_write_findings(FILE *stream, const FindingList *findings, bool by_count)
{
    VECTOR_EACH (finding, findings) {
        write_frames(stream, &finding->stacks[ROLE_ALLOCATED], LINES_FOLDED);
        fprintf(stream, " %ld\n", by_count ? finding_blocks(finding) : finding_bytes(finding));
    }
}

typedef struct {
    char *frames;
    uint64_t samples;
} CountedLine;

static int compare_lines(const void *left, const void *right)
{
    const CountedLine *a = left, *b = right;
    return a->samples != b->samples ? (a->samples < b->samples) - (a->samples > b->samples)
                                    : strcmp(a->frames, b->frames);
}

static char *line_of(const CallStack *stack, LineForm form)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        abort();
    write_frames(stream, stack, form);
    fclose(stream);
    return text;
}

void folded_write_profile(FILE *stream, const Profile *profile, LineForm form, uint64_t least)
{
    AUTO_FREE uint64_t *samples = allocate(profile->stacks.count, sizeof *samples);
    AUTO_FREE CountedLine *lines = allocate(profile->stacks.count, sizeof *lines);
    CLEANUP(index_deinit) Index places = {0};
    VECTOR_EACH (spell, &profile->spells)
        samples[profile->situations.items[spell->situation].stack] += spell->count;
    for (size_t i = 0; i < profile->stacks.count; i++) {
        char *text = line_of(&profile->stacks.items[i], form);
        CountedLine *line = &lines[index_intern(&places, hash_text(0, text), places.count)];
        free(line->frames);
        *line = (CountedLine){text, line->samples + samples[i]};
    }
    qsort(lines, places.count, sizeof *lines, compare_lines);
    for (const CountedLine *line = lines; line < lines + places.count; line++) {
        if (line->samples >= max_u64(least, 1) && form == LINES_FOLDED)
            fprintf(stream, "%s %lu\n", line->frames, line->samples);
        else if (line->samples >= max_u64(least, 1))
            fprintf(stream, "%lu %s\n", line->samples, line->frames);
        free(line->frames);
    }
}
