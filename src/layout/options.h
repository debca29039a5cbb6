/* The options of `inquest run`. One table serves the command line, INQUEST_OPTIONS and the help text. */
#pragma once

#include "layout/option_parser.h"

typedef enum { GUARD_AUTO, GUARD_ALL, GUARD_OFF } GuardMode;
typedef enum { LEAKS_REPORT, LEAKS_FAIL, LEAKS_ALL, LEAKS_OFF } LeakMode;
typedef enum { OOM_NULL, OOM_ABORT, OOM_ABORT_AT_LIMIT } OomMode;
typedef enum { GUARD_BY_BEST, GUARD_BY_MPROTECT } GuardMethod;

/* The bits of --check, in the order of these names. */
typedef enum { CHECK_LOCKS, CHECK_FDS, CHECK_LOADER, CHECK_INTEROP, CHECK_COUNT } CheckId;
#define CHECK_NAMES "locks|fds|loader|interop"

enum { MAX_FRAMES = 256, MAX_LOG_BUDGET = 192 * KIB, NO_FILL = 256, STATUS_OWN_FAILURE = 125 };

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
    uint64_t snapshot_signal; /* these two: 0 for none */
    uint64_t snapshot_growth;
    uint64_t log_budget;
    uint64_t production_memory;
    uint64_t checks;
    bool skip;
    bool production;
    bool snapshot_exit;
    bool stats;
    bool die_by_signal;
    bool underrun;
    bool keep_going;
    bool quiet;
    bool dump;
    bool gdb;
    bool allow_attach;
    OptionList focus;
    OptionList symbols;
    OptionList suppressions;
    const char *gen_suppressions;
    const char *log;
    const char *json;
    const char *sarif;
    const char *out;
    const char *guardrails;
    const char *config;
    const char *config_text;
    uint64_t given;      /* a bit for each row of the table */
    uint64_t configured; /* those of them that come from --config */

    bool crash_only;     /* the command is `catch` */
    bool lacks_debugger; /* the command has no --gdb */

    /* Only GuardRails' letters set these. */
    struct {
        bool active;
        uint64_t fatal_request;     /* 0: no limit */
        uint64_t allocation_frames; /* these two: 0 if not given */
        uint64_t free_frames;
    } letters;
} Options;

extern const Option option_table[];

Options options_default(void);

/* Whether it was given. */
static inline bool options_has(const Options *options, const Option *option)
{
    return options->given >> (option - option_table) & 1;
}

static inline bool options_check(const Options *options, CheckId check)
{
    return options->checks >> check & 1;
}

/* Sets what --production implies, or refuses what it rules out. `bare` is without a launcher. */
bool options_apply_production(Options *options, bool bare, Writer *error);

/* Parses a line of options, in place. Without `launcher`, options that need one are refused. */
bool options_parse_line(Options *options, char *line, bool launcher, Writer *error);

/* Writes those of the agent's options that were given or differ from the defaults, as a line for options_parse_line.
 * Beside a configuration it leaves out what must not override that. */
void options_write_line(const Options *options, Writer *line);

/* Whether a --focus value is a site ID, which is eight hex digits, and not a function pattern. */
bool options_focus_site(const char *focus, uint32_t *site);
