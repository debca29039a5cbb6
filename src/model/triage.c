#include "model/triage.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { MAX_PROGRAMS = 8 };

static void set_sighting(Sighting *sighting, const char *path, uint64_t time)
{
    free(sighting->path);
    *sighting = (Sighting){copy_text(path), time};
}

/* A record has more stacks than a core, and a report with lines is worth more than one without. */
static size_t worth_of(const Finding *finding)
{
    size_t worth = finding->next != NULL;
    for (StackRole role = 0; role < ROLE_NEIGHBOUR; role++) {
        const Frame *frame = stack_telling_frame(&finding->stacks[role], &(bool){false});
        worth += !frame ? 0 : frame->file ? 4 : 2;
    }
    return worth;
}

void triage_add(Triage *triage, Signature signature, Finding *finding, const char *path, uint64_t time)
{
    size_t place = index_intern(&triage->places, signature.hash, triage->causes.count);
    bool is_new = place == triage->causes.count;
    if (is_new)
        VECTOR_ADD(&triage->causes)->signature = signature;
    else
        signature_deinit(&signature);
    Cause *cause = &triage->causes.items[place];
    triage->reports++;
    cause->count++;
    cause->files += is_new || cause->latest_file != triage->files;
    cause->latest_file = triage->files;
    if (is_new || time < cause->first.time)
        set_sighting(&cause->first, path, time);
    if (time >= cause->last.time)
        set_sighting(&cause->last, path, time);
    if (finding->program && cause->programs.count < MAX_PROGRAMS)
        text_list_add_once(&cause->programs, copy_text(path_basename(finding->program)));
    if (is_new || worth_of(finding) > worth_of(&cause->example)) {
        finding_deinit(&cause->example);
        free(cause->example_path);
        cause->example = *finding;
        cause->example_path = copy_text(path);
    } else {
        finding_deinit(finding);
    }
    *finding = (Finding){0};
}

static int compare_causes(const void *left, const void *right)
{
    const Cause *a = left, *b = right;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count)
                                : strcmp(a->signature.text, b->signature.text);
}

void triage_finish(Triage *triage)
{
    if (triage->causes.count > 0)
        qsort(triage->causes.items, triage->causes.count, sizeof(Cause), compare_causes);
}

void triage_deinit(Triage *triage)
{
    VECTOR_EACH (cause, &triage->causes) {
        signature_deinit(&cause->signature);
        free(cause->first.path);
        free(cause->last.path);
        text_list_deinit(&cause->programs);
        free(cause->example_path);
        finding_deinit(&cause->example);
    }
    free(triage->causes.items);
    index_deinit(&triage->places);
    text_list_deinit(&triage->skipped);
    text_list_deinit(&triage->clean);
    text_list_deinit(&triage->notes);
}
