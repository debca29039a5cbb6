/* Of several declarations of one function, only the one that is being bound is judged: the others may be meant for
 * another system. */
#include "base/hash.h"
#include "base/text.h"
#include "interop/explanation.h"
#include "interop/pinvokes.h"
#include "interop/transition.h"

Explanation explain_binding(Subject *subject, const Record *record)
{
    Transition transition = transition_of(subject->scene.runtime, record->stacks[ROLE_ACCESS].tid);
    if (!transition.import || !record->message || !text_equal(transition.entry, record->message) ||
        module_is_framework(transition.module))
        return (Explanation){0};
    CLEANUP(pinvoke_deinit)
    Pinvoke pinvoke = pinvoke_examine(&subject->scene, transition.module, transition.import, record->incident.address);
    if (pinvoke.agreement == AGREEMENT_MATCH)
        return (Explanation){0};
    if (pinvoke.agreement == AGREEMENT_UNKNOWN)
        return (Explanation){.gap = format_text("P/Invokes into \"%s\" are not all checked; for some, %s",
                                                pinvoke.library, pinvoke.reason)};
    Explanation explanation = {PROBLEM_PINVOKE_MISMATCH,
                               .verdict = format_text("%s: %s", pinvoke.declaration, pinvoke.reason)};
    explanation.identity = hash_text(hash_text(0, explanation.verdict), pinvoke.prototype);
    *VECTOR_ADD(&explanation.evidence) =
        format_text("the function is %s, in %s", pinvoke.prototype, pinvoke.native->path);
    return explanation;
}
