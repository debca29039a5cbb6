/* The shell of every HTML report: one file that loads nothing and may run only its own scripts. What comes from a
 * target enters it as JSON alone, which the scripts can only turn into text: the page's policy refuses them markup. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* A file of report/html/. NAME.EXT is built in as html_NAME_EXT. */
typedef struct {
    const char *text;
    const char *digest; /* SHA-256, in base 64 */
} HtmlAsset;

enum { MAX_PAGE_SCRIPTS = 8 };

/* What a page adds to page.css and page.js. */
typedef struct {
    const HtmlAsset *body;
    const HtmlAsset *style;
    const HtmlAsset *scripts[MAX_PAGE_SCRIPTS]; /* run in order, up to the first NULL */
} HtmlPage;

/* Takes over `data`, which the scripts know as `report`. Its "title" becomes the page's. */
void html_write_page(FILE *stream, const HtmlPage *page, json_t *data);
