/* The files and folders that a command line names. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "layout/option_parser.h"
#include "layout/output_file.h"

/* As output_open. */
Error *open_in_place(const char *path, int flags, unsigned mode, FILE **stream);

/* For a file that grows as things happen. "-" is standard output. */
Error *open_stream(const char *path, FILE **stream);

/* For a result: the file that is there stays until the new one is whole. "-" is standard output. All zeros is none. */
typedef struct {
    const char *path;
    FILE *stream;
    OutputFile *file; /* NULL if it is a device or pipe */
} Result;

/* Does nothing if `path` is NULL. A private result has mode 0600. */
Error *result_open(Result *result, const char *path, bool is_private);

/* A private one, under a name that is not in use. `folder` may be NULL. */
Error *result_open_numbered(Result *result, const char *folder, int pid, const char *suffix);

/* Where a report goes: to the file of -o, or else to standard output unless the JSON does. NULL is nowhere. */
const char *report_path(const char *output, const char *json);

/* For such a report, and its JSON. */
Error *results_open(const char *output, const char *json_path, Result *report, Result *json);

/* The values of "--format text|html", and its default. */
typedef enum { PAGE_NO, PAGE_YES, PAGE_BY_NAME } PageChoice;

/* Whether the report is to be HTML, which is refused for a terminal. */
Error *choose_page(const Result *report, PageChoice choice, bool *is_page);

Error *result_commit(Result *result);

/* For CLEANUP. Drops it, unless it has been committed. */
void result_close(Result *result);

/* Flushes it, and tells if anything that was written to it was lost. */
Error *finish_stream(FILE *stream, const char *name);

Error *make_folder(const char *path);

/* Each is a folder or a file that can be read. */
Error *check_symbol_paths(const OptionList *paths);

/* A pipe is not looked into, as that would use it up. A program passes for a core. */
bool file_starts_with(const char *path, const char *magic);
bool file_may_be_core(const char *path);

/* Such as /dev/stderr. What is written there is added to what the file behind it holds. */
bool names_descriptor(const char *path);

/* `path` may be NULL. */
bool is_standard_output(const char *path);
