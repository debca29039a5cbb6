/* Keeps a slip on the command line from destroying a file, as when the FILE of "--json FILE" is forgotten. */
#pragma once

#include "cli/arguments.h"

/* Any of them may be NULL. */
typedef struct {
    const char *const *items;
    size_t count;
} Paths;

#define PATHS(...) ((Paths){(const char *const[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)})

static inline Paths operand_paths(const Arguments *arguments)
{
    return (Paths){(const char *const *)arguments->operands, arguments->operand_count};
}

/* No two of them are one file, or standard output. */
Error *check_apart(Paths outputs);

/* The same for outputs of text, none of which may be an input, a program or a core either. */
Error *check_outputs(Paths outputs, Paths inputs);
