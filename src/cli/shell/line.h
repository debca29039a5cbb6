/* The syntax of a line of the shell: a command, its words, and where its text goes. Nothing is run or opened here. */
#pragma once

#include "cli/shell/shell.h"

typedef enum { REDIRECT_NONE, REDIRECT_PIPE, REDIRECT_FILE, REDIRECT_APPEND } RedirectionKind;

typedef struct {
    RedirectionKind kind;
    char *text; /* the program or file, within the line; it may be empty */
} Redirection;

/* Cuts "| PROGRAM", "> FILE" or ">> FILE" off the line. In an expression they need a space before them. */
Redirection shell_cut_redirection(char *line);

/* Parses a command, without redirection. `request` points into `*storage`, which the caller frees. */
Error *shell_parse(const char *line, Request *request, void **storage);

/* As it was typed. */
const char *request_after_first_word(const Request *request);
