#include "layout/options.h"

#include "base/escape.h"
#include "base/text.h"

#define FIELD(name) .offset = offsetof(Options, name)

const Option option_table[] = {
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
    {"frames", "N", "frames kept in each stack (default 32)", OPTION_NUMBER, FIELD(frames), .minimum = 1,
     .maximum = MAX_FRAMES},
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
    {"on-oom", "null|abort", "when an allocation fails: return null (default), or report it and the largest holders",
     OPTION_CHOICE, FIELD(on_oom)},
    {"error-exitcode", "N", "exit status after a heap error (default 99); 0: the program's, or 134 if it was ended",
     OPTION_NUMBER, FIELD(error_exitcode), .maximum = 255},
    {"log", "FILE", "write reports to FILE, not to standard error", OPTION_TEXT, FIELD(log)},
    {"json", "FILE", "also write the findings as JSON; - prints them in place of the text", OPTION_TEXT,
     .needs_launcher = true, FIELD(json)},
    {"out", "DIR", "keep the raw record of each finding in DIR", OPTION_TEXT, FIELD(out)},
    {"symbols", "DIR", "also look for debug files under DIR; repeatable", OPTION_LIST, .needs_launcher = true,
     FIELD(symbols)},
    {"quiet", NULL, "print no summary when there is nothing to report", OPTION_FLAG, FIELD(quiet)},
    {0},
};

Options options_default(void)
{
    return (Options){
        .leak_limit = 10, .align = 16, .frames = 32, .quarantine = 16UL * MIB, .fill = NO_FILL, .error_exitcode = 99};
}

bool options_focus_site(const char *focus, uint32_t *site)
{
    uint64_t number;
    const char *end = text_number(focus, 16, &number);
    *site = (uint32_t)number;
    return end && !*end && end - focus == 8;
}

/* Whether `text` is the first of the `|`-separated `choices`, in any letter case. */
static bool is_first_choice(const char *choices, const char *text)
{
    while (*text && *text != '|' && ascii_lower(*text) == *choices)
        text++, choices++;
    return !*text && (!*choices || *choices == '|');
}

static const char *next_choice(const char *choices)
{
    while (*choices && *choices++ != '|')
        continue;
    return choices;
}

static bool parse_choice(const char *choices, const char *text, uint64_t *index)
{
    if (is_first_choice("none", text))
        text = "off";
    for (*index = 0; *choices; choices = next_choice(choices), ++*index)
        if (is_first_choice(choices, text))
            return true;
    return false;
}

static bool parse_number(const char *text, uint64_t *number)
{
    bool hex = text[0] == '0' && ascii_lower(text[1]) == 'x';
    const char *end = text_number(hex ? text + 2 : text, hex ? 16 : 10, number);
    return end && !*end;
}

/* 64M, 64m, 64MB, 64MiB and 1.5G. */
static bool parse_size(const char *text, uint64_t *size)
{
    uint64_t whole, fraction = 0, divisor = 1, unit = 1;
    if (!(text = text_number(text, 10, &whole)))
        return false;
    if (*text == '.')
        for (text++; *text >= '0' && *text <= '9' && divisor < 1000000; text++, divisor *= 10)
            fraction = fraction * 10 + (uint64_t)(*text - '0');
    for (unsigned i = 0; i < 4; i++)
        if (ascii_lower(*text) == "kmgt"[i])
            unit = 1UL << (10 * (i + 1));
    if (unit > 1)
        text += 1 + is_first_choice("ib", text + 1);
    text += ascii_lower(*text) == 'b';
    return !*text && (unit > 1 || fraction == 0) &&
           !__builtin_add_overflow(saturating_product(whole, unit), fraction * unit / divisor, size);
}

static bool takes_size(const Option *option)
{
    return option->type == OPTION_SIZE || option->type == OPTION_SIZE_OR_SHARE;
}

static bool parse_scalar(const Option *option, const char *text, uint64_t *value)
{
    if (option->type == OPTION_CHOICE)
        return parse_choice(option->value, text, value);
    const char *end = text_number(text, 10, value);
    if (option->type == OPTION_SIZE_OR_SHARE && end && text_equal(end, "%") && *value >= 1 && *value <= 100) {
        *value |= PERCENTAGE;
        return true;
    }
    if (!(takes_size(option) ? parse_size(text, value) : parse_number(text, value)))
        return false;
    return *value >= option->minimum && *value <= option->maximum &&
           (option->type != OPTION_POWER_OF_TWO || is_power_of_two(*value));
}

static void explain_scalar(const Option *option, const char *text, Writer *error)
{
    writer_format(error, "--%s takes ", option->name);
    if (option->type == OPTION_CHOICE)
        writer_text(error, option->value);
    else if (takes_size(option))
        writer_format(error, "a size such as 64M, from %lu to %luG%s", option->minimum, option->maximum / GIB,
                      option->type == OPTION_SIZE ? "" : ", or a share from 1% to 100%");
    else
        writer_format(error, "%s from %lu to %lu", option->type == OPTION_NUMBER ? "a number" : "a power of two",
                      option->minimum, option->maximum);
    writer_format(error, ", not '%s'", text);
}

static bool store(Options *options, const Option *option, const char *text, Writer *error)
{
    void *field = (char *)options + option->offset;
    if (option->type == OPTION_TEXT) {
        *(const char **)field = text;
    } else if (option->type == OPTION_LIST) {
        OptionList *list = field;
        if (list->count == MAX_LIST_ITEMS) {
            writer_format(error, "--%s can be given at most %d times", option->name, MAX_LIST_ITEMS);
            return false;
        }
        list->items[list->count++] = text;
    } else if (!parse_scalar(option, text, field)) {
        explain_scalar(option, text, error);
        return false;
    }
    return true;
}

/* Finds the row for `--name` or `--name=value`, and the value. */
static const Option *find_option(const char *word, const char **attached)
{
    const char *name = text_after(word, "--");
    for (const Option *option = option_table; name && option->name; option++) {
        const char *rest = text_after(name, option->name);
        if (rest && (!*rest || *rest == '=')) {
            *attached = *rest ? rest + 1 : NULL;
            return option;
        }
    }
    return NULL;
}

size_t options_parse_one(Options *options, char *const *words, bool launcher, Writer *error)
{
    const char *attached;
    const Option *option = find_option(words[0], &attached);
    if (!option) {
        writer_format(error, "unknown option '%s'", words[0]);
        return 0;
    }
    if (option->needs_launcher && !launcher) {
        writer_format(error, "--%s needs the launcher; use inquest run", option->name);
        return 0;
    }
    if (option->type == OPTION_FLAG) {
        if (attached)
            writer_format(error, "--%s takes no value", option->name);
        *((bool *)options + option->offset) = true;
        return !attached;
    }
    const char *text = attached ? attached : words[1];
    if (!text || !*text || (!attached && text_after(text, "--"))) {
        writer_format(error, "--%s needs a value: %s", option->name, option->value);
        return 0;
    }
    uint32_t site;
    if (option->offset == offsetof(Options, focus) && !launcher && !options_focus_site(text, &site)) {
        writer_format(error, "--focus by function name ('%s') needs the launcher; use inquest run, or a site ID", text);
        return 0;
    }
    return !store(options, option, text, error) ? 0 : attached ? 1 : 2;
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* Cuts the next word out of `*line`, or returns NULL. */
static char *next_word(char **line, bool *unclosed)
{
    char *in = *line;
    while (is_space(*in))
        in++;
    char *word = *in ? in : NULL, *out = in, quote = 0;
    for (; *in && (quote || !is_space(*in)); in++) {
        if (quote ? *in == quote : *in == '\'' || *in == '"')
            quote = (char)(quote ? 0 : *in);
        else if (*in == '\\' && quote != '\'' && in[1])
            *out++ = *++in;
        else
            *out++ = *in;
    }
    *unclosed |= quote != 0;
    *line = *in ? in + 1 : in;
    *out = '\0';
    return word;
}

bool options_parse_line(Options *options, char *line, bool launcher, Writer *error)
{
    if (text_after(line, "\xef\xbb\xbf"))
        line += 3;
    bool unclosed = false;
    char *words[3] = {next_word(&line, &unclosed)};
    while (words[0]) {
        words[1] = next_word(&line, &unclosed);
        if (unclosed) {
            writer_text(error, "a quotation mark is not closed");
            return false;
        }
        size_t taken = options_parse_one(options, words, launcher, error);
        if (taken == 0)
            return false;
        words[0] = taken == 1 ? words[1] : next_word(&line, &unclosed);
    }
    return true;
}

static void write_text_option(Writer *line, const Option *option, const char *text)
{
    writer_format(line, " --%s=", option->name);
    escape_shell(line, text);
}

static void write_scalar_option(Writer *line, const Option *option, uint64_t value)
{
    writer_format(line, " --%s=", option->name);
    if (option->type != OPTION_CHOICE) {
        writer_format(line, "%lu%s", value & ~PERCENTAGE, value & PERCENTAGE ? "%" : "");
        return;
    }
    const char *choice = option->value;
    while (value-- > 0)
        choice = next_choice(choice);
    while (*choice && *choice != '|')
        writer_char(line, *choice++);
}

void options_write_line(const Options *options, Writer *line)
{
    const Options defaults = options_default();
    for (const Option *option = option_table; option->name; option++) {
        const void *field = (const char *)options + option->offset;
        if (option->needs_launcher)
            continue;
        if (option->type == OPTION_FLAG) {
            if (*(const bool *)field)
                writer_format(line, " --%s", option->name);
        } else if (option->type == OPTION_TEXT) {
            if (*(const char *const *)field)
                write_text_option(line, option, *(const char *const *)field);
        } else if (option->type == OPTION_LIST) {
            const OptionList *list = field;
            for (size_t i = 0; i < list->count; i++)
                write_text_option(line, option, list->items[i]);
        } else if (*(const uint64_t *)field != *(const uint64_t *)((const char *)&defaults + option->offset)) {
            write_scalar_option(line, option, *(const uint64_t *)field);
        }
    }
}
