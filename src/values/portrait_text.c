/* Sets a portrait out in lines. */
#include "values/portrait.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INDENT = 2, LEAST_REPEATS = 10 };

typedef struct {
    FILE *stream;
    size_t width;
    size_t column;
} Page;

static void put(Page *page, const char *text)
{
    page->column += strlen(text);
    if (page->stream)
        fputs(text, page->stream);
}

static void put_count(Page *page, const char *before, uint64_t count, const char *after)
{
    AUTO_FREE char *text = format_text("%s%lu%s", before, count, after);
    put(page, text);
}

static void break_line(Page *page, size_t indentation)
{
    fprintf(page->stream, "\n%*s", (int)indentation, "");
    page->column = indentation;
}

static void put_value(Page *page, const Portrait *portrait, size_t indentation);

static size_t flat_width(const Portrait *portrait)
{
    Page page = {0};
    put_value(&page, portrait, 0);
    return page.column;
}

/* How many elements from this one on are shown as one. */
static size_t run_length(const Portrait *whole, size_t first)
{
    const Portrait *parts = whole->parts;
    size_t end = first + 1;
    while (whole->is_sequence && end < whole->count && parts[first].text && parts[end].text &&
           strcmp(parts[first].text, parts[end].text) == 0)
        end++;
    return end - first >= LEAST_REPEATS ? end - first : 1;
}

static void put_part(Page *page, const Portrait *part, size_t repeats, size_t indentation)
{
    if (part->name) {
        put(page, part->is_base ? "<" : "");
        put(page, part->name);
        put(page, part->is_base ? "> = " : " = ");
    }
    put_value(page, part, indentation);
    if (repeats > 1)
        put_count(page, " <repeats ", repeats, " times>");
}

/* Fields get a line each, and plain elements fill theirs. */
static void put_separator(Page *page, const Portrait *whole, size_t next, bool is_broken, size_t indentation)
{
    const Portrait *part = next < whole->count ? &whole->parts[next] : NULL;
    put(page, next > 0 ? "," : "");
    if (is_broken && (next == 0 || !whole->is_sequence || !part || portrait_has_parts(part) ||
                      page->column + flat_width(part) + 2 > page->width))
        break_line(page, indentation);
    else
        put(page, next > 0 ? " " : "");
}

static void put_parts(Page *page, const Portrait *whole, size_t indentation)
{
    bool is_broken = page->width && whole->count > 0 && page->column + flat_width(whole) > page->width;
    if (whole->is_container)
        put_count(page, "(size ", whole->length, ") ");
    put(page, "{");
    for (size_t i = 0, repeats; i < whole->count; i += repeats) {
        put_separator(page, whole, i, is_broken, indentation + INDENT);
        put_part(page, &whole->parts[i], repeats = run_length(whole, i), indentation + INDENT);
    }
    if (whole->omitted) {
        put_separator(page, whole, whole->count, is_broken, indentation + INDENT);
        put_count(page, "... ", whole->omitted, " more");
    }
    if (is_broken)
        break_line(page, indentation);
    put(page, "}");
}

static void put_value(Page *page, const Portrait *portrait, size_t indentation)
{
    if (portrait->text) {
        put(page, portrait->text);
    } else if (portrait->unknown) {
        put(page, "<");
        put(page, portrait->unknown);
        put(page, ">");
    } else {
        put_parts(page, portrait, indentation);
    }
}

char *portrait_text(const Portrait *portrait, size_t width)
{
    char *text = NULL;
    size_t size;
    Page page = {open_memstream(&text, &size), width, 0};
    if (!page.stream)
        abort();
    put_value(&page, portrait, 0);
    fclose(page.stream);
    return text;
}
