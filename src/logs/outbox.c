#include "logs/outbox.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/escape.h"
#include "base/memory.h"
#include "base/scan.h"
#include "report/text_parts.h"

#define DOCKER_HEAD "{\"log\":"

static void unwrap_docker(LogLine *line)
{
    const char *string = text_after(line->text, DOCKER_HEAD);
    if (!string)
        return;
    json_error_t end;
    json_t *value = json_loads(string, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &end);
    const char *message = json_string_value(value);
    size_t length = message ? strcspn(message, "\r\n") : 0;
    if (message && (text_equal(message + length, "\n") || text_equal(message + length, "\r\n"))) {
        line->message = copy_text_prefix(message, length);
        line->tail = string + end.position;
    }
    json_decref(value);
}

static char *own_message(LogLine *line)
{
    return line->message = line->message == line->text ? copy_text(line->text) : line->message;
}

/* Loggers, CI systems and our own reports at a terminal colour their lines. */
static void drop_colours(LogLine *line)
{
    if (!strstr(line->message, "\033["))
        return;
    char *out = own_message(line);
    for (const char *in = out; *in;) {
        const char *end = text_after(in, "\033[");
        end = end ? end + strspn(end, "0123456789;:") : NULL;
        if (end && (*end == 'm' || *end == 'K'))
            in = end + 1;
        else
            *out++ = *in++;
    }
    *out = '\0';
}

LogLine *log_line_create(const Line *line)
{
    LogLine *created = NEW(LogLine);
    created->message = created->text = memcpy(allocate(line->length + 1, 1), line->text, line->length);
    created->length = line->length;
    created->ending = line->ending;
    created->number = line->number;
    unwrap_docker(created);
    drop_colours(created);
    if (strstr(created->message, NO_BREAK_SPACE))
        mend_no_break_spaces(own_message(created));
    return created;
}

LogLine *log_line_copy(const LogLine *line)
{
    return log_line_create(&(Line){line->text, line->length, line->ending, line->number});
}

void log_line_destroy(LogLine *line)
{
    if (!line)
        return;
    if (line->message != line->text)
        free(line->message);
    free(line->replacement);
    free(line->text);
    free(line);
}

void log_line_add_lines(LogLine *line, size_t kept, const char *lines)
{
    char *joined = NULL;
    size_t size;
    FILE *stream = open_memstream(&joined, &size);
    if (!stream)
        abort();
    fputs(line->replacement ? line->replacement : "", stream);
    for (const char *end; *lines; lines = end + (*end != '\0')) {
        end = strchrnul(lines, '\n');
        fprintf(stream, "%.*s%.*s\n", (int)kept, line->message, (int)(end - lines), lines);
    }
    fclose(stream);
    free(line->replacement);
    line->replacement = joined;
}

void log_line_add(LogLine *line, size_t kept, const char *text)
{
    AUTO_FREE char *safe = copy_escaped(text);
    log_line_add_lines(line, kept, safe);
}

static size_t size_of(const LogLine *line)
{
    return sizeof *line + line->length;
}

void outbox_add(Outbox *outbox, LogLine *line)
{
    *(outbox->first ? &outbox->last->next : &outbox->first) = line;
    outbox->last = line;
    outbox->bytes += size_of(line);
}

void outbox_insert(Outbox *outbox, LogLine *before, LogLine *line)
{
    line->next = before->next;
    before->next = line;
    outbox->last = line->next ? outbox->last : line;
    outbox->bytes += size_of(line);
}

static void write_wrapped(FILE *stream, const LogLine *line, const char *message, size_t length)
{
    json_t *value = json_stringn(message, length);
    fputs(DOCKER_HEAD, stream);
    json_dumpf(value, stream, JSON_ENCODE_ANY);
    fputs(line->tail, stream);
    json_decref(value);
}

void outbox_end_line(Outbox *outbox)
{
    if (outbox->within_line)
        fputc('\n', outbox->stream);
    outbox->within_line = false;
}

static void write_replacement(Outbox *outbox, const LogLine *line)
{
    for (const char *message = line->replacement, *end; (end = strchr(message, '\n')); message = end + 1) {
        outbox_end_line(outbox);
        if (line->tail)
            write_wrapped(outbox->stream, line, message, (size_t)(end - message) + 1);
        else
            fwrite(message, 1, (size_t)(end - message), outbox->stream);
        fputs(*line->ending ? line->ending : "\n", outbox->stream);
    }
}

static void write_line(Outbox *outbox, const LogLine *line)
{
    if (line->replacement) {
        write_replacement(outbox, line);
        return;
    }
    fwrite(line->text, 1, line->length, outbox->stream);
    fputs(line->ending, outbox->stream);
    outbox->within_line = !*line->ending;
}

void outbox_send(Outbox *outbox)
{
    for (LogLine *line; (line = outbox->first) && !line->held;) {
        if (outbox->stream)
            write_line(outbox, line);
        outbox->first = line->next;
        outbox->bytes -= size_of(line);
        log_line_destroy(line);
    }
}
