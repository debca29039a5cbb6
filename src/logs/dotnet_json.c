#include "logs/dotnet_json.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/scan.h"
#include "logs/summary.h"
#include "report/text_parts.h"

typedef struct {
    Desk *desk;
    TextOutput out;
    TextList *notes;
} Reading;

/* NULL if it is missing or empty. */
static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && *text ? text : NULL;
}

/* The runtime writes numbers and flags as strings; tools that pass a report on may not. */
static bool number_at(const json_t *object, const char *key, uint64_t *number)
{
    const json_t *value = json_object_get(object, key);
    const char *text = json_string_value(value);
    *number = (uint64_t)json_integer_value(value);
    return json_is_integer(value) ||
           scan_is_done(scan_text(text, "0x") ? scan_0x(text, number) : scan_decimal(text, number));
}

static bool flag_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key)) || scan_is_done(scan_text(text_at(object, key), "true"));
}

static LogItem read_managed(const json_t *frame)
{
    LogItem item = {.part = PART_FRAME, .form = FORM_DOTNET, .text = copy_text(text_at(frame, "method_name"))};
    item.has_value = number_at(frame, "token", &item.value) && item.value != 0;
    item.has_il = number_at(frame, "il_offset", &item.il_offset);
    number_at(frame, "native_address", &item.address);
    item.module.name = copy_text(text_at(frame, "filename"));
    const char *guid = text_at(frame, "guid");
    if (guid && guid[strspn(guid, "{0-}")])
        logged_module_read_id(&item.module, guid, guid + strlen(guid));
    return item;
}

/* This is not the console's form, since a second run would take that for a module known only by name. */
static char *describe_unresolved(const Frame *frame, const LogItem *item)
{
    const char *name = frame->function ? frame->function : "??", *module = frame->module ? frame->module : "??";
    if (item->has_value && item->has_il)
        return format_text("%s  %s (token 0x%lx, IL 0x%lx)", name, module, item->value, item->il_offset);
    if (item->has_value)
        return format_text("%s  %s (token 0x%lx)", name, module, item->value);
    return frame->address ? format_text("%s  0x%lx", name, frame->address) : copy_text(name);
}

static char *add_managed(Reading *reading, const json_t *object, Frame *frame)
{
    CLEANUP(item_deinit) LogItem item = read_managed(object);
    FrameList frames = {0};
    bool resolved = resolve_frame(&reading->desk->resolver, (Reference){&item, &item.module, FORM_DOTNET, NULL},
                                  &frames, reading->notes);
    *frame = frames.items[0];
    free(frames.items);
    frame->uncertain |= frame->line && item.il_offset == 0; /* which is also what stands for an unknown one */
    return resolved ? frame_description(frame) : describe_unresolved(frame, &item);
}

/* The report has no build IDs, so these keep the names that it gives them. */
static char *add_native(const json_t *object, Frame *frame)
{
    const char *module = text_at(object, "native_module");
    frame->function = copy_text(text_at(object, "unmanaged_name"));
    number_at(object, "native_address", &frame->address);
    if (module && number_at(object, "native_image_offset", &frame->offset)) {
        frame->module = copy_text(module);
        return frame_description(frame);
    }
    return format_text("%s  0x%lx%s%s", frame->function ? frame->function : "??", frame->address, module ? " in " : "",
                       module ? module : "");
}

static void add_frame(Reading *reading, const json_t *object, FrameList *frames)
{
    uint64_t times, length;
    if (number_at(object, "stack_overflow_repeat_count", &times) &&
        number_at(object, "stack_overflow_repeat_sequence_length", &length))
        fprintf(reading->out.stream, "  ... the next %lu repeated %lu times\n", length, times);
    if (number_at(object, "repeated", &times))
        fprintf(reading->out.stream, "  ... repeated %lu times\n", times);
    if (json_is_array(json_object_get(object, "repeated_frames"))) {
        const json_t *repeated = json_object_get(object, "repeated_frames");
        for (size_t i = 0; i < json_array_size(repeated); i++)
            add_frame(reading, json_array_get(repeated, i), frames);
        fputs("  ... end of the repeated frames\n", reading->out.stream);
        return;
    }
    bool managed =
        flag_at(object, "is_managed") || (!json_object_get(object, "is_managed") && json_object_get(object, "token"));
    fprintf(reading->out.stream, "  #%02zu ", frames->count);
    Frame *frame = VECTOR_ADD(frames);
    AUTO_FREE char *description = managed ? add_managed(reading, object, frame) : add_native(object, frame);
    put_line(reading->out, PLAIN, "", description);
}

static LoggedStack read_thread(Reading *reading, const json_t *thread)
{
    uint64_t tid;
    bool has_tid = number_at(thread, "native_thread_id", &tid);
    LoggedStack logged = {.crashed = flag_at(thread, "crashed"), .stack = {.present = true, .tid = as_id(tid)}};
    const char *remark = logged.crashed ? " (crashed)" : "", *exception = text_at(thread, "managed_exception_type"),
               *result = text_at(thread, "managed_exception_hresult");
    logged.heading =
        has_tid ? format_text("--- thread 0x%lx%s ---", tid, remark) : format_text("--- thread%s ---", remark);
    put_line(reading->out, BOLD, logged.heading, "");
    if (exception) {
        AUTO_FREE char *text = result ? format_text("%s (%s)", exception, result) : copy_text(exception);
        put_line(reading->out, PLAIN, "  managed exception: ", text);
    }
    const json_t *frames = json_object_get(thread, "stack_frames");
    for (size_t i = 0; i < json_array_size(frames); i++)
        add_frame(reading, json_array_get(frames, i), &logged.stack.frames);
    return logged;
}

static void write_header(TextOutput out, const json_t *root, int pid)
{
    const json_t *parameters = json_object_get(root, "parameters");
    const char *signal = text_at(parameters, "signal"), *type = text_at(parameters, "ExceptionType");
    put(out, BOLD, ".NET crash report");
    if (signal || type) {
        put(out, PLAIN, signal ? ": signal " : ": exception type ");
        put(out, PLAIN, signal ? signal : type);
    }
    put_process(out, text_at(json_object_get(root, "payload"), "process_name"), pid);
}

static void read_report(Reading *reading, const json_t *root, size_t line)
{
    const json_t *payload = json_object_get(root, "payload"), *threads = json_object_get(payload, "threads");
    if (!json_is_array(threads))
        return;
    uint64_t pid;
    number_at(payload, "pid", &pid);
    LoggedReport report = {.form = "dotnet", .input = copy_text(reading->desk->input), .line = line, .pid = as_id(pid)};
    write_header(reading->out, root, report.pid);
    for (size_t i = 0; i < json_array_size(threads); i++)
        *VECTOR_ADD(&report.stacks) = read_thread(reading, json_array_get(threads, i));
    if (reading->desk->summary)
        *VECTOR_ADD(&reading->desk->summary->reports) = report;
    else
        logged_report_deinit(&report);
}

Error *dotnet_json_write(Desk *desk, const char *json, size_t size, size_t line, TextOutput out, TextList *notes)
{
    json_error_t problem;
    json_t *root = json_loadb(json, size, 0, &problem);
    if (!root)
        return error_create(0, "a .NET crash report is damaged at byte %d: %s", problem.position, problem.text);
    read_report(&(Reading){desk, out, notes}, root, line);
    json_decref(root);
    return NULL;
}
