/* Rewrites the reports in logs, and passes all other lines through, in their order. docs/symbolize.md has the forms. */
#pragma once

#include "base/error.h"
#include "report/symbolized.h"

typedef struct {
    const OptionList *folders;
    TextOutput out; /* its stream is NULL if no text is wanted */
    bool summarizes;
    void (*complain)(const char *text); /* or NULL; of an input or a report that cannot be read. The work goes on */
} RewriterSettings;

typedef struct Rewriter Rewriter;

Rewriter *rewriter_create(RewriterSettings settings);
void rewriter_destroy(Rewriter *rewriter);

/* Reads to the end, and closes the descriptor. The output is flushed whenever the input has to be waited for. A report
 * does not go on from one input to the next. */
void rewriter_read(Rewriter *rewriter, int fd, const char *name);

/* The same for a file, for "-", or for the *.json files in a folder. */
void rewriter_read_path(Rewriter *rewriter, const char *path);

/* Empty unless it `summarizes`. */
const LogSummary *rewriter_summary(const Rewriter *rewriter);

/* Hands it over, for summary_deinit, and begins a new one. */
LogSummary rewriter_take_summary(Rewriter *rewriter);

bool rewriter_has_complained(const Rewriter *rewriter);
