#include "agent/crash/crash.h"

#include "agent/report.h"
#include "agent/signals/context_x86_64.h"

void crash_report(int number, const siginfo_t *info, const ucontext_t *context)
{
    Report report = {.incident = {.kind = KIND_CRASH, .signal = number}, .context = context};
    /* The kernel gives no address for a non-canonical one. */
    if ((number == SIGSEGV || number == SIGBUS) && info->si_code > 0 && info->si_code != SI_KERNEL) {
        report.incident.has_address = true;
        report.incident.address = (Address)info->si_addr;
        report.incident.access = context_access(context);
    }
    report_finding(&report);
    report_conclude(0, false);
}
