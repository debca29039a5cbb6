#include "report/html_page.h"

#include <string.h>

extern const HtmlAsset html_page_css, html_page_js;

static void write_policy(FILE *stream, const HtmlPage *page)
{
    fprintf(stream,
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; base-uri 'none'; "
            "form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'; "
            "style-src 'sha256-%s' 'sha256-%s'; script-src 'sha256-%s'",
            html_page_css.digest, page->style->digest, html_page_js.digest);
    for (size_t i = 0; i < MAX_PAGE_SCRIPTS && page->scripts[i]; i++)
        fprintf(stream, " 'sha256-%s'", page->scripts[i]->digest);
    fputs("\">\n", stream);
}

static void write_element(FILE *stream, const char *tag, const HtmlAsset *asset)
{
    fprintf(stream, "<%s>%s</%s>\n", tag, asset->text, tag);
}

/* Without a '<', nothing can end the element or open a comment in it. In JSON one can only be within a string. */
static int write_json_piece(const char *piece, size_t size, void *stream)
{
    const char *end = piece + size;
    for (const char *angle; (angle = memchr(piece, '<', (size_t)(end - piece))); piece = angle + 1) {
        fwrite(piece, 1, (size_t)(angle - piece), stream);
        fputs("\\u003c", stream);
    }
    fwrite(piece, 1, (size_t)(end - piece), stream);
    return 0;
}

void html_write_page(FILE *stream, const HtmlPage *page, json_t *data)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n", stream);
    write_policy(stream, page);
    fputs("<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>inquest</title>\n", stream);
    write_element(stream, "style", &html_page_css);
    write_element(stream, "style", page->style);
    fprintf(stream, "</head>\n<body>\n<noscript>This report needs JavaScript.</noscript>\n%s", page->body->text);
    fputs("<script type=\"application/json\" id=\"report-data\">", stream);
    json_dump_callback(data, write_json_piece, stream, JSON_COMPACT);
    json_decref(data);
    fputs("</script>\n", stream);
    write_element(stream, "script", &html_page_js);
    for (size_t i = 0; i < MAX_PAGE_SCRIPTS && page->scripts[i]; i++)
        write_element(stream, "script", page->scripts[i]);
    fputs("</body>\n</html>\n", stream);
}
