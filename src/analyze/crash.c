/* The rule about why a process crashed. */
#include "analyze/rules.h"

#include "diagnose/fault.h"

Error *rule_crash(Examination *examination)
{
    Finding finding = {0};
    if (!diagnose_fault(examination->subject, examination->heap, &finding))
        return checked(examination, "none");
    finding.command = copy_text("why");
    if (explain_abort(examination, &finding))
        finding_deinit(&finding);
    else
        *VECTOR_ADD(&examination->analysis->findings) = finding;
    return checked(examination, "found");
}
