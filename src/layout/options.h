/* The options of `inquest run`. One table serves the command line, INQUEST_OPTIONS and the help text. */
#pragma once

#include "base/writer.h"

typedef enum { GUARD_AUTO, GUARD_ALL, GUARD_OFF } GuardMode;
typedef enum { LEAKS_REPORT, LEAKS_FAIL, LEAKS_ALL, LEAKS_OFF } LeakMode;
typedef enum { OOM_NULL, OOM_ABORT } OomMode;
typedef enum { GUARD_BY_BEST, GUARD_BY_MPROTECT } GuardMethod;

enum { MAX_FRAMES = 256, MAX_LIST_ITEMS = 32, NO_FILL = 256, STATUS_OWN_FAILURE = 125 };

/* Marks a value that was given as N%. */
#define PERCENTAGE ((uint64_t)1 << 63)

typedef struct {
    const char *items[MAX_LIST_ITEMS];
    size_t count;
} OptionList;

/* Strings point into the words that were parsed. */
typedef struct {
    uint64_t guard;        /* GuardMode */
    uint64_t guard_method; /* GuardMethod */
    uint64_t leaks;        /* LeakMode */
    uint64_t leak_limit;
    uint64_t max_heap; /* these three: 0 for no limit */
    uint64_t max_request;
    uint64_t fail_alloc;
    uint64_t on_oom; /* OomMode */
    uint64_t align;
    uint64_t frames;
    uint64_t quarantine;
    uint64_t fill;
    uint64_t error_exitcode;
    bool underrun;
    bool keep_going;
    bool quiet;
    OptionList focus;
    OptionList symbols;
    OptionList suppressions;
    const char *gen_suppressions;
    const char *log;
    const char *json;
    const char *out;
} Options;

typedef enum {
    OPTION_FLAG,
    OPTION_NUMBER,
    OPTION_POWER_OF_TWO,
    OPTION_SIZE,
    OPTION_SIZE_OR_SHARE,
    OPTION_CHOICE,
    OPTION_TEXT,
    OPTION_LIST
} OptionType;

typedef struct {
    const char *name;
    const char *value; /* the value's name in the help; for a choice, the choices, as "a|b" */
    const char *help;
    OptionType type;
    bool needs_launcher;
    size_t offset;
    uint64_t minimum;
    uint64_t maximum;
} Option;

/* Ends with a row that has no name. */
extern const Option option_table[];

Options options_default(void);

/* Parses the option at words[0], which starts with a dash; `words` ends with NULL. Returns how many words it took, or 0
 * with a message in `error`. Without `launcher`, options that need one are refused. */
size_t options_parse_one(Options *options, char *const *words, bool launcher, Writer *error);

/* Parses a line of options, split and unquoted as a shell would, in place. */
bool options_parse_line(Options *options, char *line, bool launcher, Writer *error);

/* Writes the agent's options, where they differ from the defaults, as a line for options_parse_line. */
void options_write_line(const Options *options, Writer *line);

/* Whether a --focus value is a site ID, which is eight hex digits, and not a function pattern. */
bool options_focus_site(const char *focus, uint32_t *site);
