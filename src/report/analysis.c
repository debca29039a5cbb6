#include "report/analysis.h"

#include <string.h>

#include "base/escape.h"
#include "report/html_page.h"
#include "report/json_parts.h"
#include "report/text_parts.h"

extern const HtmlAsset html_analysis_html, html_analysis_css, html_finding_js, html_analysis_js;

/* `commands` has one for the shell on each line. */
static void write_command(TextOutput out, const char *commands, const char *target)
{
    char line[2 * KIB];
    Writer writer = WRITER_OVER(line);
    if (target) {
        writer_text(&writer, "inquest inspect ");
        escape_shell(&writer, target);
    }
    AUTO_FREE char *copy = copy_text(commands);
    for (char *rest = copy, *command; (command = strsep(&rest, "\n"));) {
        writer_text(&writer, target ? " -c " : command == copy ? "" : ", then ");
        if (target)
            escape_shell(&writer, command);
        else
            writer_text(&writer, command);
    }
    put_line(out, BOLD, "more: ", line);
}

static void write_finding(TextOutput out, const Finding *finding, size_t number, const char *target)
{
    AUTO_FREE char *title = format_text("%zu. %s: ", number, incident_title(&finding->incident));
    fputc('\n', out.stream);
    put(out, RED, title);
    put_line(out, BOLD, finding->verdict, "");
    if (finding->crash.cause)
        put_line(out, BOLD, "cause: ", finding->crash.cause);
    text_write_evidence(out, finding);
    VECTOR_EACH (note, &finding->notes)
        put_line(out, BOLD, "note: ", *note);
    put_line(out, GREEN, "next: ", finding->next);
    if (finding->command)
        write_command(out, finding->command, target);
}

static void write_owners(TextOutput out, const Analysis *analysis, const char *target)
{
    fputc('\n', out.stream);
    put_line(out, BOLD, "the largest owners of memory:", "");
    VECTOR_EACH (owner, &analysis->owners) {
        char size[32], blocks[48];
        Writer size_writer = WRITER_OVER(size), block_writer = WRITER_OVER(blocks);
        writer_size(&size_writer, owner->bytes);
        writer_count(&block_writer, owner->blocks, "block", "s");
        AUTO_FREE char *place = owner->example ? format_text(" at 0x%lx", owner->example) : copy_text(""),
                       *line = format_text("  %7s in %-18s %s%s", size, blocks, owner->name, place);
        put_line(out, PLAIN, "", line);
    }
    write_command(out, "retained", target);
}

static void write_checks(TextOutput out, const Analysis *analysis, bool were_made)
{
    const char *heading = were_made ? "checked:" : "not checked:";
    VECTOR_EACH (check, &analysis->checks) {
        if (check->was_made != were_made)
            continue;
        if (heading) {
            fputc('\n', out.stream);
            put_line(out, BOLD, heading, "");
        }
        heading = NULL;
        AUTO_FREE char *line = format_text("  %s: %s", check->name, check->result);
        put_line(out, PLAIN, "", line);
    }
}

void text_write_analysis(TextOutput out, const Analysis *analysis, const char *target)
{
    put(out, BOLD, "inquest: ");
    put(out, analysis->findings.count ? RED : GREEN, analysis->verdict);
    put_process(out, analysis->program, analysis->pid);
    for (size_t i = 0; i < analysis->findings.count; i++)
        write_finding(out, &analysis->findings.items[i], i + 1, target);
    if (analysis->owners.count > 0)
        write_owners(out, analysis, target);
    write_checks(out, analysis, true);
    write_checks(out, analysis, false);
    fputs(analysis->notes.count || analysis->pause ? "\n" : "", out.stream);
    VECTOR_EACH (note, &analysis->notes)
        put_line(out, BOLD, "note: ", *note);
    char pause[32];
    Writer writer = WRITER_OVER(pause);
    writer_duration(&writer, analysis->pause);
    AUTO_FREE char *line = format_text("the process was stopped for %s", pause);
    if (analysis->pause)
        put_line(out, BOLD, "note: ", line);
}

static json_t *all_but_findings(const Analysis *analysis)
{
    json_t *root = json_object();
    set_text(root, "verdict", analysis->verdict);
    set_number(root, "pid", (uint64_t)analysis->pid);
    set_text(root, "program", analysis->program);
    json_t *checks = add_array(root, "checks"), *owners = add_array(root, "owners");
    VECTOR_EACH (check, &analysis->checks) {
        json_t *object = add_object(checks, NULL);
        set_text(object, "name", check->name);
        json_object_set_new(object, "made", json_boolean(check->was_made));
        set_text(object, "result", check->result);
    }
    VECTOR_EACH (owner, &analysis->owners) {
        json_t *object = add_object(owners, NULL);
        set_text(object, "name", owner->name);
        if (owner->example)
            set_address(object, "address", owner->example);
        set_number(object, "bytes", owner->bytes);
        set_number(object, "blocks", owner->blocks);
    }
    if (analysis->pause)
        set_number(root, "pause_ns", analysis->pause);
    add_notes(root, &analysis->notes);
    return root;
}

static json_t *whole(const Analysis *analysis)
{
    json_t *root = all_but_findings(analysis), *findings = add_array(root, "findings");
    VECTOR_EACH (finding, &analysis->findings)
        fill_finding(add_object(findings, NULL), finding);
    return root;
}

void json_write_analysis(FILE *stream, const Analysis *analysis)
{
    write_document(stream, &analysis->findings, all_but_findings(analysis));
}

void json_write_analysis_members(FILE *stream, const Analysis *analysis)
{
    json_t *root = whole(analysis);
    json_dumpf(root, stream, JSON_EMBED | JSON_ENSURE_ASCII);
    json_decref(root);
}

void html_write_analysis(FILE *stream, const Analysis *analysis)
{
    static const HtmlPage parts = {&html_analysis_html, &html_analysis_css, {&html_finding_js, &html_analysis_js}};
    json_t *root = whole(analysis);
    AUTO_FREE char *title = format_text("inquest: %s", analysis->verdict);
    set_text(root, "title", title);
    html_write_page(stream, &parts, root);
}
