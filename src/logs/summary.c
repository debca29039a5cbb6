#include "logs/summary.h"

#include <stdlib.h>

#include "base/scan.h"
#include "logs/verdict.h"

static const char *const form_names[] = {
    [FORM_CONSOLE] = "console",     [FORM_INQUEST] = "inquest", [FORM_DOTNET] = "dotnet",
    [FORM_BACKTRACE] = "backtrace", [FORM_KERNEL] = "kernel",   [FORM_SANITIZER] = "sanitizer",
    [FORM_TOMBSTONE] = "tombstone"};

/* A slot has a frame for each inlined call, and a frame's period counts those too. */
static Gap gap_after(const Slot *slot)
{
    Gap gap = {slot->gap.frames, 0};
    for (size_t back = 0; back < slot->gap.period; back++)
        gap.period += (uint32_t)(slot - back)->frames.count;
    return gap;
}

/* `slot` steps through the report, whose slots are in the order of their stacks. */
static CallStack take_stack(Report *report, size_t index, size_t *slot)
{
    const OpenStack *open = &report->stacks.items[index];
    bool may_go_on = index + 1 == report->stacks.count && report->tables == 0 && open->end == STACK_WHOLE;
    CallStack stack = {
        true, as_id(open->heading.number), copy_text(open->heading.name), may_go_on ? STACK_CUT : open->end, {0}};
    size_t first = *slot;
    for (; *slot < report->slots.count && report->slots.items[*slot].stack == index; (*slot)++) {
        const Slot *taken = &report->slots.items[*slot];
        VECTOR_EACH (frame, &taken->frames)
            *VECTOR_ADD(&stack.frames) = *frame;
        if (taken->gap.period && stack.frames.count > 0)
            stack.frames.items[stack.frames.count - 1].gap = gap_after(taken);
    }
    for (; first < *slot; first++)
        report->slots.items[first].frames.count = 0;
    return stack;
}

static Finding *add_finding(LogSummary *summary, const Report *report)
{
    const LogItem *first = report->slots.count ? &report->slots.items[0].item : NULL;
    Incident incident;
    const char *verdict =
        report->header.text ? verdict_read(report->header.text, first && first->text && !first->name, &incident) : NULL;
    if (!verdict)
        return NULL;
    Finding *finding = VECTOR_ADD(&summary->findings);
    *finding = (Finding){.incident = incident,
                         .pid = report->pid,
                         .program = copy_text(report->header.name),
                         .count = 1,
                         .verdict = copy_text(verdict)};
    VECTOR_EACH (message, &report->messages)
        text_list_add_once(&finding->notes, copy_text(*message));
    VECTOR_EACH (note, &report->notes)
        text_list_add_once(&finding->notes, copy_text(*note));
    return finding;
}

void summary_add(LogSummary *summary, Report *report, const char *input, bool sound)
{
    Finding *finding = sound ? add_finding(summary, report) : NULL;
    LoggedReport rest = {.form = form_names[report->form],
                         .line = report->first_line,
                         .pid = sound ? report->pid : 0,
                         .is_of_finding = finding != NULL};
    for (size_t i = 0, slot = 0; i < report->stacks.count; i++) {
        const LogItem *heading = &report->stacks.items[i].heading;
        StackRole role = heading->part == PART_HEADING ? heading->role : ROLE_COUNT;
        if (finding && incident_is_cycle(&finding->incident) && role == ROLE_COUNT && heading->text) {
            *VECTOR_ADD(&finding->evidence) = (Evidence){copy_text(heading->text), take_stack(report, i, &slot)};
            continue;
        }
        if (i == 0 && finding && kind_is_of_check(finding->incident.kind) && !kind_is_leak(finding->incident.kind))
            role = ROLE_ACCESS; /* its verb may be that of another role */
        CallStack stack = take_stack(report, i, &slot);
        bool crashed = role == ROLE_ACCESS && scan_past(heading->text, "crashed");
        bool has_gap = report->stacks.items[i].has_gap;
        if (!finding || role == ROLE_COUNT || finding->stacks[role].present) {
            *VECTOR_ADD(&rest.stacks) =
                (LoggedStack){copy_text(heading->text), crashed, has_gap, as_id(heading->value), stack};
            continue;
        }
        finding->stacks[role] = stack;
        if (has_gap)
            *VECTOR_ADD(&finding->notes) =
                format_text("the log leaves out frames within the %s stack", role_names[role]);
    }
    if (rest.stacks.count > 0) {
        rest.input = copy_text(input);
        *VECTOR_ADD(&summary->reports) = rest;
    }
}

void summary_deinit(LogSummary *summary)
{
    VECTOR_EACH (report, &summary->reports)
        logged_report_deinit(report);
    free(summary->reports.items);
    findings_deinit(&summary->findings);
    text_list_deinit(&summary->notes);
    text_list_deinit(&summary->failures);
}

void logged_report_deinit(LoggedReport *report)
{
    VECTOR_EACH (logged, &report->stacks) {
        free(logged->heading);
        call_stack_deinit(&logged->stack);
    }
    free(report->stacks.items);
    free(report->input);
}
