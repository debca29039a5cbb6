#include "logs/memcheck.h"

#include <stdlib.h>

#include "base/scan.h"
#include "logs/verdict.h"

enum { MAX_LOGGED_FRAMES = 500, MAX_DETAILS = 100 };

void memcheck_finish(MemcheckError *error, const char *input, LogSummary *summary)
{
    Finding *finding = &error->finding;
    CallStack *first = &finding->stacks[ROLE_ACCESS];
    if (finding->verdict) {
        if (kind_is_leak(finding->incident.kind)) {
            StackRole role = finding->incident.kind == KIND_LEAK ? ROLE_ALLOCATED : ROLE_OPENED;
            call_stack_deinit(&finding->stacks[role]);
            finding->stacks[role] = *first;
            *first = (CallStack){0};
        }
        *VECTOR_ADD(&summary->findings) = *finding;
    } else {
        if (first->present) {
            LoggedReport *report = VECTOR_ADD(&summary->reports);
            *report = (LoggedReport){"valgrind", copy_text(input), error->line, .pid = finding->pid};
            VECTOR_ADD(&report->stacks)->stack = *first;
            *first = (CallStack){0};
        }
        finding_deinit(finding);
    }
    *error = (MemcheckError){0};
}

/* "FUNCTION (FILE:LINE)" or "FUNCTION (in MODULE)". It has no offset, which a module without a function would need. */
static Frame read_frame(Address address, const char *text)
{
    const char *module = scan_past(text, " (in "), *open = scan_find_last(text, " ("),
               *colon = scan_find_last(open, ":"), *end = text + strlen(text);
    uint64_t line;
    Frame frame = {.address = address};
    if (module && end[-1] == ')') {
        frame.module = copy_text_prefix(module, (size_t)(end - 1 - module));
        end = module - strlen(" (in ");
    } else if (scan_is_done(scan_text(scan_decimal(scan_text(colon, ":"), &line), ")"))) {
        frame.file = copy_text_prefix(open + 2, (size_t)(colon - open - 2));
        frame.line = (unsigned)line;
        end = open;
    }
    frame.function = scan_text(text, "???") ? NULL : copy_text_prefix(text, (size_t)(end - text));
    bool is_valgrinds = scan_text(frame.file, "vg_replace_") || scan_past(frame.module, "/vgpreload_");
    if (is_valgrinds || (!frame.function && !frame_is_system(&frame))) {
        free(frame.file);
        free(frame.module);
        return (Frame){.function = frame.function, .address = is_valgrinds ? 0 : address};
    }
    return frame;
}

static bool take_frame(MemcheckError *error, const char *body)
{
    Finding *finding = &error->finding;
    const char *at = scan_blanks(body);
    Address address;
    const char *text = scan_text(scan_0x(scan_text(at, scan_text(at, "at ") ? "at " : "by "), &address), ": ");
    CallStack *stack = error->role == ROLE_COUNT ? &finding->evidence.items[finding->evidence.count - 1].stack
                                                 : &finding->stacks[error->role];
    if (scan_text(at, "... ") && stack->frames.count > 0) {
        stack->frames.items[stack->frames.count - 1].gap = gap_read(at);
        return true;
    }
    if (!text)
        return false;
    stack->present = true;
    if (stack->frames.count < MAX_LOGGED_FRAMES)
        *VECTOR_ADD(&stack->frames) = read_frame(address, text);
    return true;
}

static bool take_role(MemcheckError *error, const char *detail)
{
    for (StackRole role = 0; role < ROLE_COUNT; role++) {
        if (scan_is_done(scan_text(scan_text(scan_text(detail, "It was "), role_names[role]), " at"))) {
            error->role = role;
            return true;
        }
    }
    return false;
}

static void take_detail(MemcheckError *error, const char *detail)
{
    Finding *finding = &error->finding;
    const FrameList *frames = &finding->stacks[ROLE_ACCESS].frames;
    bool in_call = frames->count > 0 && frame_is_replaced(frames->items);
    if ((!finding->verdict && (finding->verdict = copy_text(verdict_read(detail, in_call, &finding->incident)))) ||
        take_role(error, detail) || finding->notes.count + finding->evidence.count >= MAX_DETAILS)
        return;
    if (scan_text(detail, "note: ")) {
        *VECTOR_ADD(&finding->notes) = copy_text(scan_text(detail, "note: "));
    } else if (scan_text(detail, "next: ") && !finding->next) {
        finding->next = copy_text(scan_text(detail, "next: "));
    } else {
        VECTOR_ADD(&finding->evidence)->text = copy_text(detail);
        error->role = ROLE_COUNT;
    }
}

void memcheck_take(MemcheckError *error, const char *message, size_t line, const char *input, LogSummary *summary)
{
    uint64_t pid;
    const char *mark = scan_text(scan_decimal(scan_past(message, "=="), &pid), "=="), *body = scan_optional(mark, " ");
    if (!body)
        return;
    if (*body != ' ' || as_id(pid) != error->finding.pid)
        memcheck_finish(error, input, summary);
    if (*body && *body != ' ') {
        *error = (MemcheckError){{.pid = as_id(pid), .count = 1}, line, ROLE_ACCESS};
        if (loss_record_read(body, &error->finding.incident))
            error->finding.verdict = copy_text(body);
    } else if (error->line && !take_frame(error, body)) {
        take_detail(error, scan_blanks(body));
    }
}
