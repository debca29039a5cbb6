/* What a native function's source says, where that bears on a patch. */
#pragma once

#include "code/patch/stub.h"
#include "values/evaluator.h"

/* `text` is an expression, which is converted to the type that the function returns; or "void", or NULL. `shown` gets
 * the value in words, which last for the question. */
Result source_result(Evaluator *evaluator, const Function *function, const char *text, const char **shown,
                     TextList *notes);

/* Tells of the copies that the compiler has inlined or specialized, which a patch misses. It reads only files, which
 * may take a while, so the process should run meanwhile. */
void source_note_copies(Subject *subject, const Function *function, TextList *notes);
