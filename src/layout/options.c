#include "layout/options.h"

#include <assert.h>

#include "base/text.h"

#define FIELD(name) .offset = offsetof(Options, name)

const Option option_table[] = {
    {"production", NULL,
     "page only a sample of blocks, leave the rest to the program's allocator, and carry on after errors", OPTION_FLAG,
     FIELD(production)},
    {"production-memory", "SIZE", "the most memory that --production takes (default 64M)", OPTION_SIZE,
     FIELD(production_memory), .minimum = MIB, .maximum = 1024UL * GIB},
    {"check", CHECK_NAMES, "also check these, with commas between them, or all", OPTION_SET, FIELD(checks)},
    {"config", "FILE", "read more options, one to a line, for the programs that its [GLOB] headings name", OPTION_TEXT,
     FIELD(config)},
    {"config-text", "TEXT", "the same, with the file's contents", OPTION_TEXT, FIELD(config_text)},
    {"skip", NULL, "under such a heading: leave the program alone, but still check its children", OPTION_FLAG,
     FIELD(skip)},
    {"guard", "auto|all|off", "which blocks get a guard page (default auto: within a budget)", OPTION_CHOICE,
     FIELD(guard)},
    {"focus", "SITE|FUNCTION-GLOB", "give every block of this site or function a guard page; repeatable", OPTION_LIST,
     FIELD(focus)},
    {"underrun", NULL, "put the guard page before the block, not after it", OPTION_FLAG, FIELD(underrun)},
    {"align", "N", "alignment of paged blocks (default 16); 1 puts the last byte against the guard",
     OPTION_POWER_OF_TWO, FIELD(align), .minimum = 1, .maximum = 4096},
    {"quarantine", "SIZE", "how much freed memory is kept from reuse (default 16M)", OPTION_SIZE, FIELD(quarantine),
     .maximum = 1024UL * GIB},
    {"fill", "BYTE", "fill new blocks with this byte", OPTION_NUMBER, FIELD(fill), .maximum = 255},
    {"frames", "N", "frames kept in each stack (default 32)", OPTION_NUMBER, .common = true, FIELD(frames),
     .minimum = 1, .maximum = MAX_FRAMES},
    {"guard-method", "auto|mprotect", "how guards are made (default auto: guard regions where the kernel has them)",
     OPTION_CHOICE, FIELD(guard_method)},
    {"keep-going", NULL, "carry on after an error; report each distinct one once, with a count", OPTION_FLAG,
     FIELD(keep_going)},
    {"leaks", "report|fail|all|off", "at exit: report leaks (default), also fail the run, or add reachable blocks",
     OPTION_CHOICE, FIELD(leaks)},
    {"leak-limit", "N", "how many of the largest leaks to print (default 10; 0 for all)", OPTION_NUMBER,
     FIELD(leak_limit), .maximum = 1000000},
    {"suppressions", "FILE", "leave out what this Valgrind or LeakSanitizer file names; repeatable", OPTION_LIST,
     .needs_launcher = true, FIELD(suppressions)},
    {"gen-suppressions", "FILE", "write a suppression for each finding; - prints them", OPTION_TEXT,
     .needs_launcher = true, FIELD(gen_suppressions)},
    {"max-heap", "SIZE|N%", "fail allocations beyond this much in use; a share is of the machine or cgroup",
     OPTION_SIZE_OR_SHARE, FIELD(max_heap), .minimum = 1, .maximum = 4096UL * GIB},
    {"max-request", "SIZE", "fail allocations larger than this", OPTION_SIZE, FIELD(max_request), .minimum = 1,
     .maximum = 4096UL * GIB},
    {"fail-alloc", "N", "fail the Nth allocation of each process, to test its error paths", OPTION_NUMBER,
     FIELD(fail_alloc), .minimum = 1, .maximum = INT64_MAX},
    {"on-oom", "null|abort|limit",
     "when an allocation fails: return null (default), or report it and the largest holders", OPTION_CHOICE,
     FIELD(on_oom)},
    {"snapshot-signal", "SIG", "write a snapshot of the blocks in use on this signal", OPTION_SIGNAL,
     FIELD(snapshot_signal)},
    {"snapshot-growth", "SIZE", "write a snapshot each time that the high-water mark rises by this much", OPTION_SIZE,
     FIELD(snapshot_growth), .minimum = 1, .maximum = 4096UL * GIB},
    {"snapshot-exit", NULL, "write a snapshot at exit", OPTION_FLAG, FIELD(snapshot_exit)},
    {"stats", NULL, "at exit: rates, sizes, the peak, and the busiest and shortest-lived sites", OPTION_FLAG,
     FIELD(stats)},
    {"guardrails", "LETTERS|off", "GuardRails' settings, beneath all others (default: those in ./grargs.txt)",
     OPTION_TEXT, FIELD(guardrails)},
    {"die-by-signal", NULL, "end a process that has a heap error by a signal, so that it can leave a core", OPTION_FLAG,
     FIELD(die_by_signal)},
    {"error-exitcode", "N", "exit status after a heap error (default 99); 0: the program's, or 134 if it was ended",
     OPTION_NUMBER, FIELD(error_exitcode), .maximum = 255},
    {"dump", NULL, "write a core at each distinct error or crash, into --out or the working directory", OPTION_FLAG,
     .needs_launcher = true, .common = true, FIELD(dump)},
    {"gdb", NULL, "stop at each distinct error or crash in gdb; the run goes on when gdb quits", OPTION_FLAG,
     .needs_launcher = true, .common = true, FIELD(gdb)},
    {"allow-attach", NULL, "let the user's other processes attach, where Yama allows that only to ancestors",
     OPTION_FLAG, .common = true, FIELD(allow_attach)},
    {"log", "FILE", "write reports to FILE, not to standard error", OPTION_TEXT, .common = true, FIELD(log)},
    {"log-budget", "BYTES",
     "bound each report that the agent prints itself, by leaving out other threads (default 32K)", OPTION_SIZE,
     .common = true, FIELD(log_budget), .minimum = 1, .maximum = MAX_LOG_BUDGET},
    {"json", "FILE", "also write the findings as JSON; - prints them in place of the text", OPTION_TEXT,
     .needs_launcher = true, .common = true, FIELD(json)},
    {"sarif", "FILE", "also write the findings as SARIF, for code scanning", OPTION_TEXT, .needs_launcher = true,
     .common = true, FIELD(sarif)},
    {"out", "DIR", "keep the raw record of each finding, and any snapshots, in DIR", OPTION_TEXT, .common = true,
     FIELD(out)},
    {"symbols", "DIR", "also look for debug files under DIR; repeatable", OPTION_LIST, .needs_launcher = true,
     .common = true, FIELD(symbols)},
    {"quiet", NULL, "print no summary when there is nothing to report", OPTION_FLAG, FIELD(quiet)},
    {0},
};

static_assert(COUNT_OF(option_table) <= 64, "each row has a bit");

Options options_default(void)
{
    return (Options){.leak_limit = 10,
                     .log_budget = 32UL * KIB,
                     .production_memory = 64UL * MIB,
                     .align = 16,
                     .frames = 32,
                     .quarantine = 16UL * MIB,
                     .fill = NO_FILL,
                     .error_exitcode = 99};
}

bool options_focus_site(const char *focus, uint32_t *site)
{
    uint64_t number;
    const char *end = text_number(focus, 16, &number);
    *site = (uint32_t)number;
    return end && !*end && end - focus == 8;
}

static bool refuse_for_launcher(const Options *options, Writer *error)
{
    for (const Option *option = option_table; option->help; option++) {
        if (option->needs_launcher && options_has(options, option)) {
            writer_format(error, "--%s needs the launcher; use inquest run", option->name);
            return true;
        }
    }
    uint32_t site;
    for (size_t i = 0; i < options->focus.count; i++) {
        if (!options_focus_site(options->focus.items[i], &site)) {
            writer_format(error, "--focus by function name ('%s') needs the launcher; use inquest run, or a site ID",
                          options->focus.items[i]);
            return true;
        }
    }
    return false;
}

bool options_parse_line(Options *options, char *line, bool launcher, Writer *error)
{
    OptionParser parser = {option_table, options, options->given, error, NULL};
    bool parsed = option_parse_line(&parser, line);
    options->given = parser.given;
    return parsed && (launcher || !refuse_for_launcher(options, error));
}

void options_write_line(const Options *options, Writer *line)
{
    const Options defaults = options_default();
    for (const Option *option = option_table; option->help; option++) {
        bool usual = option_size(option) == sizeof(uint64_t) && !options_has(options, option) &&
                     *(const uint64_t *)((const char *)options + option->offset) ==
                         *(const uint64_t *)((const char *)&defaults + option->offset);
        bool is_implied = options->config_text && option->type < OPTION_TEXT && !options_has(options, option);
        if (!option->needs_launcher && !usual && !is_implied && !(options->configured >> (option - option_table) & 1))
            option_write(line, option, options);
    }
}

bool options_apply_production(Options *options, bool bare, Writer *error)
{
    static const char *const needing_all_blocks[] = {
        "guard-method", "guard",           "focus",           "fill",
        "quarantine",   "max-heap",        "max-request",     "fail-alloc",
        "on-oom",       "snapshot-signal", "snapshot-growth", "snapshot-exit",
        "stats",        "guardrails",      "die-by-signal",   "leaks"};
    for (const Option *option = option_table; option->help; option++) {
        for (size_t i = 0; options_has(options, option) && i < COUNT_OF(needing_all_blocks); i++) {
            if (text_equal(option->name, needing_all_blocks[i]) &&
                !(text_equal(option->name, "leaks") && options->leaks == LEAKS_OFF)) {
                writer_format(error, "--%s cannot be used with --production, which sees only a sample of the blocks",
                              option->name);
                return false;
            }
        }
        /* A supervisor would take another status for a failure of the server. */
        if (bare && text_equal(option->name, "error-exitcode") && !options_has(options, option))
            options->error_exitcode = 0;
    }
    options->keep_going = true;
    options->leaks = LEAKS_OFF;
    return true;
}
