/* Makes the stacks of a record readable. Modules are opened once, and only files that are proved to be the ones that
 * were loaded are used. */
#pragma once

#include "model/finding.h"

typedef struct Symbolizer Symbolizer;

/* `folders` are searched for debug files, and must outlive the symbolizer. */
Symbolizer *symbolizer_create(const OptionList *folders);
void symbolizer_destroy(Symbolizer *symbolizer);

/* `pid` is the process, if it may still be running, or 0. With `notes`, it also fetches the source line of the
 * innermost frame that is the program's own, and adds what is missing and how to get it. */
CallStack symbolize_stack(Symbolizer *symbolizer, const RecordStack *raw, const RecordModule *modules, int pid,
                          TextList *notes);
