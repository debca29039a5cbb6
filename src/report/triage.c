#include "report/triage.h"

#include <time.h>

#include "report/html_page.h"
#include "report/json_parts.h"
#include "report/text_parts.h"

extern const HtmlAsset html_triage_html, html_analysis_css, html_finding_js, html_triage_js;

enum { SHOWN_FILES = 20 };

static char *time_text(uint64_t seconds)
{
    char text[64] = "unknown";
    struct tm parts;
    if (gmtime_r(&(time_t){(time_t)seconds}, &parts))
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return copy_text(text);
}

static char *verdict_of(const Triage *triage)
{
    char text[256];
    Writer writer = WRITER_OVER(text);
    writer_count(&writer, triage->reports, "report", "s");
    writer_text(&writer, " in ");
    writer_count(&writer, triage->files, "file", "s");
    if (triage->reports > 0) {
        writer_text(&writer, ", with ");
        writer_count(&writer, triage->causes.count, "cause", "s");
    }
    if (triage->skipped.count > 0)
        writer_format(&writer, "; %zu skipped", triage->skipped.count);
    return copy_text(text);
}

static void write_sighting(TextOutput out, const char *label, const Sighting *sighting)
{
    AUTO_FREE char *time = time_text(sighting->time), *line = format_text("%s  %s", time, sighting->path);
    put_line(out, BOLD, label, line);
}

static void write_cause(TextOutput out, const Cause *cause, size_t number, const TextList *common_notes)
{
    const Finding *example = &cause->example;
    char line[4 * KIB];
    Writer writer = WRITER_OVER(line);
    AUTO_FREE char *title = format_text("%zu. ", number);
    fputc('\n', out.stream);
    put_line(out, RED, title, cause->signature.text);
    writer_count(&writer, cause->count, "time", "s");
    writer_text(&writer, " in ");
    writer_count(&writer, cause->files, "file", "s");
    for (size_t i = 0; i < cause->programs.count; i++)
        writer_format(&writer, "%s%s", i ? ", " : ", of ", cause->programs.items[i]);
    put_line(out, BOLD, "seen:    ", line);
    write_sighting(out, "first:   ", &cause->first);
    write_sighting(out, "last:    ", &cause->last);
    put_line(out, BOLD, "example: ", cause->example_path);
    if (!example->verdict) {
        Columns columns = {0};
        columns_fit(&columns, &example->stacks[ROLE_ACCESS]);
        put_frames(out, &example->stacks[ROLE_ACCESS], columns);
        return;
    }
    put_line(out, PLAIN, "", example->verdict);
    if (example->crash.cause)
        put_line(out, BOLD, "cause: ", example->crash.cause);
    text_write_evidence(out, example);
    VECTOR_EACH (note, &example->notes)
        if (!text_list_has(common_notes, *note))
            put_line(out, BOLD, "note: ", *note);
    if (example->next)
        put_line(out, GREEN, "next: ", example->next);
}

static void write_list(TextOutput out, const char *label, const TextList *list, size_t most)
{
    fputs(list->count ? "\n" : "", out.stream);
    for (size_t i = 0; i < min_u64(list->count, most); i++)
        put_line(out, BOLD, label, list->items[i]);
    AUTO_FREE char *rest = format_text("%zu more, which --json lists", list->count - most);
    if (list->count > most)
        put_line(out, BOLD, label, rest);
}

void text_write_triage(TextOutput out, const Triage *triage, size_t top)
{
    AUTO_FREE char *verdict = verdict_of(triage);
    text_write_message(out, verdict);
    fputs(triage->causes.count ? "\n" : "", out.stream);
    if (triage->causes.count > 0)
        put_line(out, DIM, "  count  signature         cause", "");
    VECTOR_EACH (cause, &triage->causes) {
        AUTO_FREE char *line =
            format_text("%7lu  %016lx  %s", cause->count, cause->signature.hash, cause->signature.text);
        put_line(out, PLAIN, "", line);
    }
    for (size_t i = 0; i < triage->causes.count && (top == 0 || i < top); i++)
        write_cause(out, &triage->causes.items[i], i + 1, &triage->notes);
    write_list(out, "note: ", &triage->notes, SHOWN_FILES);
    write_list(out, "nothing found in: ", &triage->clean, SHOWN_FILES);
    write_list(out, "skipped: ", &triage->skipped, SIZE_MAX);
}

static void add_sighting(json_t *cause, const char *key, const Sighting *sighting)
{
    json_t *object = add_object(cause, key);
    set_number(object, "time", sighting->time);
    set_text(object, "path", sighting->path);
}

static void fill_cause(json_t *object, const Cause *cause)
{
    json_object_set_new(object, "signature", json_sprintf("%016lx", cause->signature.hash));
    set_text(object, "cause", cause->signature.text);
    set_number(object, "count", cause->count);
    set_number(object, "files", cause->files);
    add_texts(object, "programs", &cause->programs);
    add_sighting(object, "first", &cause->first);
    add_sighting(object, "last", &cause->last);
    json_t *example = add_object(object, "example");
    set_text(example, "path", cause->example_path);
    if (cause->example.verdict)
        fill_finding(example, &cause->example);
    else
        add_frames(add_object(example, "stacks"), role_names[ROLE_ACCESS], &cause->example.stacks[ROLE_ACCESS]);
}

static json_t *whole(const Triage *triage)
{
    json_t *root = json_object(), *causes = add_array(root, "causes");
    AUTO_FREE char *verdict = verdict_of(triage);
    set_text(root, "verdict", verdict);
    set_number(root, "files", triage->files);
    set_number(root, "reports", triage->reports);
    VECTOR_EACH (cause, &triage->causes)
        fill_cause(add_object(causes, NULL), cause);
    add_texts(root, "skipped", &triage->skipped);
    add_texts(root, "nothing_found", &triage->clean);
    add_notes(root, &triage->notes);
    return root;
}

void json_write_triage(FILE *stream, const Triage *triage)
{
    write_document(stream, &(FindingList){0}, whole(triage));
}

void html_write_triage(FILE *stream, const Triage *triage)
{
    static const HtmlPage parts = {&html_triage_html, &html_analysis_css, {&html_finding_js, &html_triage_js}};
    json_t *root = whole(triage);
    AUTO_FREE char *verdict = verdict_of(triage), *title = format_text("inquest: %s", verdict);
    set_text(root, "title", title);
    html_write_page(stream, &parts, root);
}
