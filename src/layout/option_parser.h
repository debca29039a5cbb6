/* Reads options into a struct, by a table that also gives the help text. It allocates nothing. */
#pragma once

#include "base/writer.h"

enum { MAX_LIST_ITEMS = 32 };

/* Marks a value that was given as N%. */
#define PERCENTAGE ((uint64_t)1 << 63)

typedef struct {
    const char *items[MAX_LIST_ITEMS];
    size_t count;
} OptionList;

/* A flag's field is a bool, a text's a pointer into the words that were parsed, and any other scalar's a uint64_t. */
typedef enum {
    OPTION_FLAG,
    OPTION_NUMBER,
    OPTION_POWER_OF_TWO,
    OPTION_SIZE,
    OPTION_SIZE_OR_SHARE,
    OPTION_DURATION, /* in nanoseconds; it has no maximum of its own */
    OPTION_CHOICE,
    OPTION_SET,        /* choices with commas between them, "all" or "none": a bit for each. Repeats add up */
    OPTION_SIGNAL,     /* one that is free for use */
    OPTION_ANY_SIGNAL, /* other than SIGKILL */
    OPTION_TEXT,
    OPTION_LIST
} OptionType;

/* A table of these ends with a row that has no help. */
typedef struct {
    const char *name;  /* NULL if it has only a letter */
    const char *value; /* the value's name in the help; for a choice, the choices, as "a|b" */
    const char *help;
    OptionType type;
    char letter;
    bool needs_launcher;
    bool common; /* to `run` and `catch` */
    size_t offset;
    uint64_t minimum;
    uint64_t maximum;
} Option;

typedef struct {
    const Option *table;
    void *values;
    uint64_t given; /* a bit for each row that was met */
    Writer *error;
    const Option *others; /* NULL, or a table that is parsed elsewhere, and that a mistyped name may be of */
} OptionParser;

/* Parses the option at words[0], which starts with a dash; `words` ends with NULL. Letters may be run together, as for
 * getopt. Returns how many words it took, or 0 with a message in `error`. */
size_t option_parse(OptionParser *parser, char *const *words);

/* Takes the next word off the line, unquoting it in place as a shell would. NULL at the end. */
char *option_next_word(char **line, bool *unclosed);

/* Parses a line of options, split and unquoted as a shell would, in place. */
bool option_parse_line(OptionParser *parser, char *line);

/* Appends " --name=value", as often as it takes, in the form that option_parse_line reads. */
void option_write(Writer *line, const Option *option, const void *values);

/* Those of "a|b|c" whose bits are set, as "a,c". */
void option_write_choices(Writer *line, const char *choices, uint64_t set);

/* How many bytes the option's field has. */
size_t option_size(const Option *option);
