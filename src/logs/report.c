#include "logs/report.h"

#include <stdlib.h>
#include <string.h>

#include "base/scan.h"
#include "logs/summary.h"
#include "logs/verdict.h"

static LogItem take(LogItem *item)
{
    LogItem taken = *item;
    *item = (LogItem){0};
    return taken;
}

static char *describe(const Frame *frame, const LogItem *item)
{
    AUTO_FREE char *description = frame_description(frame);
    return frame->managed && !frame->line && item->has_il && item->il_offset < INT32_MAX
               ? format_text("%s (IL 0x%lx)", description, item->il_offset)
               : copy_text(description);
}

/* A line of the kernel's is the whole report, so it is added to, and not repeated for inlined calls. */
static void rewrite(LogLine *line, const LogItem *item, const FrameList *frames)
{
    VECTOR_EACH (frame, frames) {
        AUTO_FREE char *description = describe(frame, item);
        bool is_kernel = item->form == FORM_KERNEL;
        AUTO_FREE char *text = format_text("%s%s",
                                           is_kernel                      ? " => "
                                           : item->form == FORM_SANITIZER ? "in "
                                                                          : "",
                                           description);
        log_line_add(line, is_kernel && frame != frames->items ? item->prefix : item->kept, text);
    }
}

static void resolve_slot(Desk *desk, Report *report, Slot *slot, const LoggedModule *module)
{
    Reference reference = {&slot->item, module, report->form, &report->interrupted};
    if (resolve_frame(&desk->resolver, reference, &slot->frames, &report->notes))
        rewrite(slot->line, &slot->item, &slot->frames);
    slot->line->held = false;
    slot->line = NULL;
}

void report_settle(Desk *desk, Report *report, Slot *slot, const LoggedModule *module)
{
    resolve_slot(desk, report, slot, module);
    report->waiting--;
}

static OpenStack *open_stack(Report *report, LogItem *heading)
{
    OpenStack *stack = VECTOR_ADD(&report->stacks);
    stack->heading = take(heading);
    item_deinit(&report->label);
    return stack;
}

static void add_frame(Desk *desk, Report *report, LogItem *item, LogLine *line)
{
    OpenStack *stack = report->stacks.count ? &report->stacks.items[report->stacks.count - 1] : NULL;
    if (item->number > 0)
        item_deinit(&report->label);
    if (!stack || (report->label.part && stack->frames > 0))
        stack = open_stack(report, &report->label);
    item_deinit(&report->label);
    stack->has_gap |= stack->may_skip || item->number > (stack->frames ? stack->last_number + 1 : 0);
    stack->frames++;
    stack->last_number = item->number;
    stack->may_skip = false;
    stack->end = STACK_WHOLE;
    Slot *slot = VECTOR_ADD(&report->slots);
    *slot = (Slot){take(item), line, .stack = report->stacks.count - 1};
    if (slot->item.indexed && slot->item.has_value) {
        line->held = true;
        report->waiting++;
    } else {
        resolve_slot(desk, report, slot, slot->item.indexed ? NULL : &slot->item.module);
    }
}

static void add_remark(Report *report, const char *remark)
{
    if (report->stacks.count == 0)
        return;
    OpenStack *stack = &report->stacks.items[report->stacks.count - 1];
    stack->end = strstr(remark, "more frame") ? STACK_TOO_DEEP : STACK_CUT;
    stack->may_skip = true;
    Gap gap = gap_read(remark);
    if (gap.period > 0 && gap.period <= stack->frames)
        report->slots.items[report->slots.count - 1].gap = gap;
}

static void note_line(Desk *desk, Report *report, const LogItem *item, LogLine *line)
{
    report->first_line = report->first_line ? report->first_line : line->number;
    report->form = report->form == FORM_CONSOLE ? item->form : report->form;
    report->last_seen = desk->now;
    if (item->part == PART_LABEL)
        return;
    report->last = line;
    log_line_destroy(report->model);
    report->model = log_line_copy(line);
    report->prefix = item->prefix;
}

void report_add(Desk *desk, Report *report, LogItem *item, LogLine *line)
{
    note_line(desk, report, item, line);
    if (item->part == PART_HEADER || (item->part == PART_PID && report->form == FORM_DOTNET && !report->pid))
        report->pid = as_id(item->number);
    switch (item->part) {
    case PART_HEADER:
        report->header = take(item);
        break;
    case PART_MESSAGE:
        *VECTOR_ADD(&report->messages) = copy_text(item->text);
        break;
    case PART_HEADING:
        open_stack(report, item);
        break;
    case PART_LABEL:
        item_deinit(&report->label);
        report->label = take(item);
        break;
    case PART_FRAME:
        add_frame(desk, report, item, line);
        break;
    case PART_REMARK:
        add_remark(report, item->text);
        break;
    case PART_TABLE:
        report->tables++;
        break;
    case PART_MODULE:
        *VECTOR_ADD(&report->rows) = take(item);
        break;
    default:
        break;
    }
    item_deinit(item);
}

const LoggedModule *report_row(const Report *report, uint64_t index)
{
    VECTOR_EACH (row, &report->rows)
        if (row->number == index)
            return &row->module;
    return NULL;
}

bool report_lacks_rows(const Report *report)
{
    VECTOR_EACH (slot, &report->slots)
        if (slot->line && !report_row(report, slot->item.index))
            return true;
    return report->header.part && report->slots.count == 0 && report->tables == 0;
}

void report_use_table(Desk *desk, Report *report)
{
    VECTOR_EACH (slot, &report->slots) {
        const LoggedModule *module = slot->line ? report_row(report, slot->item.index) : NULL;
        if (module)
            report_settle(desk, report, slot, module);
    }
}

void report_use_last_row(Desk *desk, Report *report)
{
    const LogItem *row = &report->rows.items[report->rows.count - 1];
    VECTOR_EACH (slot, &report->slots)
        if (slot->line && slot->item.index == row->number)
            report_settle(desk, report, slot, &row->module);
}

static void destroy(Report *report)
{
    VECTOR_EACH (stack, &report->stacks)
        item_deinit(&stack->heading);
    VECTOR_EACH (slot, &report->slots) {
        item_deinit(&slot->item);
        frames_deinit(&slot->frames);
    }
    VECTOR_EACH (row, &report->rows)
        item_deinit(row);
    free(report->stacks.items);
    free(report->slots.items);
    free(report->rows.items);
    item_deinit(&report->header);
    item_deinit(&report->label);
    text_list_deinit(&report->messages);
    text_list_deinit(&report->notes);
    log_line_destroy(report->model);
    free(report);
}

static void note_lost_rows(Report *report)
{
    *VECTOR_ADD(&report->notes) = copy_text(
        report->tables ? "a report's module table is cut short, so the build IDs or MVIDs of some of its frames are "
                         "unknown; they stay as they were"
                       : "a report's module table is missing from the log, so the build IDs or MVIDs of its frames are "
                         "unknown; they stay as they were");
}

void report_finish(Desk *desk, Report *report, bool sound)
{
    LogLine *last = report->waiting ? report->last : NULL;
    if (sound)
        report_use_table(desk, report);
    if (sound && report->waiting)
        note_lost_rows(report);
    VECTOR_EACH (slot, &report->slots)
        if (slot->line)
            report_settle(desk, report, slot, NULL);
    if (desk->summary)
        summary_add(desk->summary, report, desk->input, sound);
    LogLine *notes = desk_say(desk, &report->notes, report->model, report->prefix);
    if (notes && last)
        outbox_insert(&desk->outbox, last, notes);
    else if (notes)
        outbox_add(&desk->outbox, notes);
    destroy(report);
}
