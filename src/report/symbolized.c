#include "report/symbolized.h"

#include "base/text.h"
#include "report/json_parts.h"
#include "report/text_parts.h"

static char *whole_place_of(const Frame *frame)
{
    if (frame->file)
        return frame->line ? format_text("%s:%u", frame->file, frame->line) : copy_text(frame->file);
    const char *module = frame->module ? path_basename(frame->module) : "??";
    return frame->managed ? copy_text(module) : format_text("%s+0x%lx", module, frame->offset);
}

char *frame_description(const Frame *frame)
{
    AUTO_FREE char *place = whole_place_of(frame), *remarks = remarks_of(frame);
    return format_text("%s  %s%s", frame->function ? frame->function : "??", place, remarks);
}

void text_write_address(TextOutput out, const NamedAddress *named)
{
    if (named->frames.count == 0)
        fprintf(out.stream, "0x%lx ??\n", named->address);
    VECTOR_EACH (frame, &named->frames) {
        AUTO_FREE char *description = frame_description(frame);
        fprintf(out.stream, "0x%lx ", named->address);
        put(out, PLAIN, description);
        fputc('\n', out.stream);
    }
}

void json_write_addresses(FILE *stream, const NamedAddressList *addresses, const TextList *notes)
{
    json_t *root = json_object(), *array = add_array(root, "addresses");
    VECTOR_EACH (named, addresses) {
        json_t *object = add_object(array, NULL);
        set_address(object, "address", named->address);
        add_frames(object, "frames", &(CallStack){.frames = named->frames});
    }
    add_notes(root, notes);
    write_document(stream, &(FindingList){0}, root);
}

static void fill_stack(json_t *object, const LoggedStack *logged)
{
    set_text(object, "heading", logged->heading);
    if (logged->stack.tid)
        set_number(object, "tid", (uint64_t)logged->stack.tid);
    set_text(object, "name", logged->stack.thread_name);
    set_flag(object, "crashed", logged->crashed);
    set_flag(object, "has_gap", logged->has_gap);
    if (logged->same_as)
        set_number(object, "same_as", (uint64_t)logged->same_as);
    else
        add_frames(object, "frames", &logged->stack);
}

static void fill_report(json_t *object, const LoggedReport *report)
{
    set_text(object, "form", report->form);
    set_text(object, "input", report->input);
    set_number(object, "line", report->line);
    if (report->pid)
        set_number(object, "pid", (uint64_t)report->pid);
    json_t *stacks = add_array(object, "stacks");
    VECTOR_EACH (logged, &report->stacks)
        fill_stack(add_object(stacks, NULL), logged);
}

void json_write_log(FILE *stream, const LogSummary *summary)
{
    json_t *root = json_object(), *reports = add_array(root, "reports");
    VECTOR_EACH (report, &summary->reports)
        fill_report(add_object(reports, NULL), report);
    add_notes(root, &summary->notes);
    write_document(stream, &summary->findings, root);
}
