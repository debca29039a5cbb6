/* Many reports, grouped by their cause. Strings are owned. */
#pragma once

#include "base/index.h"
#include "model/signature.h"

typedef struct {
    char *path;
    uint64_t time; /* seconds since 1970 */
} Sighting;

typedef struct {
    Signature signature;
    uint64_t count;
    uint64_t files;
    uint64_t latest_file; /* the number of the file that was read last */
    Sighting first;
    Sighting last;
    TextList programs; /* the first few, without their folders */
    char *example_path;
    Finding example; /* without a verdict if the report is not ours; it then has only its access stack */
} Cause;

typedef struct {
    VECTOR(Cause) causes; /* once it is finished, the most frequent first */
    Index places;
    uint64_t files;
    uint64_t reports;
    TextList skipped; /* each names a file, or a part of one, and the reason */
    TextList clean;   /* the files in which nothing was found */
    TextList notes;
} Triage;

/* Takes over the signature and the finding, which is left empty. */
void triage_add(Triage *triage, Signature signature, Finding *finding, const char *path, uint64_t time);

void triage_finish(Triage *triage);
void triage_deinit(Triage *triage);
