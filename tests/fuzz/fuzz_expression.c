/* Lines of expressions and types, about the core that FUZZ_CORE names, or else about this process. */
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

#include "values/evaluate.h"
#include "values/layout.h"
#include "values/portrait.h"

static Evaluator *open_evaluator(void)
{
    static const OptionList folders;
    static Subject subject;
    const char *core = getenv("FUZZ_CORE");
    Target *target;
    if ((core ? target_open_core(core, &target) : target_open_process(getpid(), &target)) ||
        subject_init(&subject, target, symbolizer_create(&folders)))
        abort();
    if (!core)
        VECTOR_ADD(&subject.threads);
    return evaluator_create(&subject);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Evaluator *evaluator;
    evaluator = evaluator ? evaluator : open_evaluator();
    AUTO_FREE char *text = copy_text_prefix((const char *)data, size);
    evaluator_begin(evaluator, evaluator->subject->threads.items, 0);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        Portrait portrait = portrait_of(evaluator, evaluate(evaluator, line), (PortraitStyle){0});
        free(portrait_text(&portrait, 40));
        type_text(portrait.datum.type);
        layout_of(evaluator, portrait.datum);
        error_destroy(evaluator->error);
        evaluator->error = NULL;
    }
    error_destroy(evaluator_finish(evaluator));
    return 0;
}
