/* A command's options and operands, and its help. */
#pragma once

#include "base/error.h"
#include "layout/option_parser.h"

enum { STATUS_FAILED = 1, STATUS_BAD_USAGE = 2 };

#define USUAL_STATUSES "Exit status: 0 done, 1 failed, 2 bad usage."

typedef struct {
    const char *name;
    const char *usage; /* what follows the name, then a blank line and a description */
    const char *epilogue;
    const Option *options;
    bool runs_program; /* its options end at the first operand */
    bool only_common;  /* it takes only the options that are marked so */
    bool reads_dotnet; /* it also takes --dac and --symbol-server, which need no field */
    bool has_no_operands;
} Syntax;

typedef struct {
    char **operands; /* ends with NULL */
    size_t operand_count;
    uint64_t given; /* a bit for each option */
    bool helped;    /* the help was asked for, and has been printed */
} Arguments;

/* Those that the command takes, in the order of its help. */
#define EACH_OPTION(option, syntax) \
    for (const Option *option = NULL; ((option) = syntax_next_option((syntax), (option)));)
const Option *syntax_next_option(const Syntax *syntax, const Option *option);

/* "-o, --output". The caller frees it. */
char *option_spelling(const Option *option);

void syntax_print_help(const Syntax *syntax);

/* Moves the operands to the start of `words`. */
Error *arguments_parse(const Syntax *syntax, char **words, void *values, Arguments *arguments);

/* Ends the words at "--", and returns those after it; NULL if there is none. */
char **arguments_split_program(char **words);

/* A complaint about the command line, with a pointer to the help. */
Error *usage_error(const Syntax *syntax, const char *reason);
