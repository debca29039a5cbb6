/* What the parts of the parser share. It evaluates as it reads, and has no tree. */
#pragma once

#include "values/lookup.h"

typedef struct {
    Evaluator *evaluator;
    const char *at; /* never at a blank */
    unsigned depth;
} Parser;

void parser_move(Parser *parser, const char *to);

/* Each steps over what it looks for, if that is next. */
bool parser_accept(Parser *parser, const char *mark);
bool parser_accept_word(Parser *parser, const char *word);
void parser_expect(Parser *parser, const char *mark);

/* Fails, saying what was expected where. */
Datum parser_complain(Parser *parser, const char *expected);

/* "count", "::shop::Box<int>::count" or "'any text'", perhaps after "'FILE'::". `text` is NULL if no name is next. */
typedef struct {
    const char *text;
    const char *file;
} Name;

Name parser_name(Parser *parser);

/* A number or a character. The type is NULL if none is next. */
Datum parse_literal(Parser *parser);

/* As in a cast. Returns NULL, and does not move, if no type is next; a name that is one of `kinds` and no type is none.
 */
Type *parse_type(Parser *parser, unsigned kinds);

/* Steps over a string in double quotes, with C's escapes. NULL if there is none, or it holds a NUL. The caller frees
 * it. */
char *parse_quoted(const char **text);
