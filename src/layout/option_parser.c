#include "layout/option_parser.h"

#include <signal.h>
#include <string.h>

#include "base/escape.h"
#include "base/nearest.h"
#include "base/text.h"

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

static bool parse_set(const char *choices, const char *text, uint64_t *set)
{
    for (char word[32]; *text; text += *text != '\0') {
        Writer writer = WRITER_OVER(word);
        while (*text && *text != ',' && *text != ' ')
            writer_char(&writer, *text++);
        uint64_t bit = 1, chosen = 0;
        for (const char *choice = choices; *choice; choice = next_choice(choice), bit <<= 1)
            chosen |= is_first_choice(choice, word) || is_first_choice("all", word) ? bit : 0;
        bool is_none = is_first_choice("none", word) || is_first_choice("off", word);
        if (!chosen && !is_none && *word)
            return false;
        *set = is_none ? 0 : *set | chosen;
    }
    return true;
}

static bool parse_number(const char *text, uint64_t *number)
{
    bool hex = text[0] == '0' && ascii_lower(text[1]) == 'x';
    const char *end = text_number(hex ? text + 2 : text, hex ? 16 : 10, number);
    return end && !*end;
}

typedef struct {
    uint64_t whole;
    uint64_t fraction;
    uint64_t divisor;
} Decimal;

/* Returns what follows it, or NULL. */
static const char *parse_decimal(const char *text, Decimal *number)
{
    *number = (Decimal){.divisor = 1};
    text = text_number(text, 10, &number->whole);
    if (text && *text == '.')
        for (text++; *text >= '0' && *text <= '9' && number->divisor < 1000000; text++, number->divisor *= 10)
            number->fraction = number->fraction * 10 + (uint64_t)(*text - '0');
    return text;
}

static bool scale(Decimal number, uint64_t unit, uint64_t *value)
{
    return !__builtin_add_overflow(saturating_product(number.whole, unit), number.fraction * unit / number.divisor,
                                   value);
}

/* 250ms, 1.5s, 2m and 1h; a bare number is seconds. */
static bool parse_duration(const char *text, uint64_t *nanoseconds)
{
    static const struct {
        char name[4];
        uint32_t milliseconds;
    } units[] = {{"", 1000}, {"ms", 1}, {"s", 1000}, {"m", 60000}, {"min", 60000}, {"h", 3600000}};
    Decimal number;
    text = parse_decimal(text, &number);
    for (size_t i = 0; text && i < COUNT_OF(units); i++)
        if (is_first_choice(units[i].name, text))
            return scale(number, units[i].milliseconds * 1000000UL, nanoseconds) && *nanoseconds <= INT64_MAX;
    return false;
}

/* 64M, 64m, 64MB, 64MiB and 1.5G. */
static bool parse_size(const char *text, uint64_t *size)
{
    Decimal number;
    uint64_t unit = 1;
    if (!(text = parse_decimal(text, &number)))
        return false;
    for (unsigned i = 0; i < 4; i++)
        if (ascii_lower(*text) == "kmgt"[i])
            unit = 1UL << (10 * (i + 1));
    if (unit > 1)
        text += 1 + is_first_choice("ib", text + 1);
    text += ascii_lower(*text) == 'b';
    return !*text && (unit > 1 || number.fraction == 0) && scale(number, unit, size);
}

/* USR2, SIGUSR2, RTMIN+3 or a number, in any letter case. The signals of a crash, and libc's own, are not free. */
static bool parse_signal(const char *text, bool any, uint64_t *number)
{
    enum { FIRST_REAL_TIME = 34, LAST_REAL_TIME = 64 };
    const uint64_t taken = any ? 1UL << SIGKILL | 1
                               : 1UL << SIGKILL | 1UL << SIGSTOP | 1UL << SIGSEGV | 1UL << SIGBUS | 1UL << SIGFPE |
                                     1UL << SIGILL | 1UL << SIGTRAP | 1UL << SIGSYS | 1UL << SIGABRT | 3UL << 32 | 1;
    const char *name = text_after_any_case(text, "sig"), *rest;
    name = name ? name : text;
    uint64_t step = 0;
    if ((rest = text_after_any_case(name, "rtmin")) && (!*rest || (*rest == '+' && parse_number(rest + 1, &step))))
        *number = FIRST_REAL_TIME + min_u64(step, LAST_REAL_TIME);
    else if ((rest = text_after_any_case(name, "rtmax")) && (!*rest || (*rest == '-' && parse_number(rest + 1, &step))))
        *number = step <= LAST_REAL_TIME - FIRST_REAL_TIME ? LAST_REAL_TIME - step : 0;
    else if (!parse_number(text, number))
        *number = 0;
    for (int i = 1; i < 32; i++)
        if (sigabbrev_np(i) && (rest = text_after_any_case(name, sigabbrev_np(i))) && !*rest)
            *number = (uint64_t)i;
    return *number == LAST_REAL_TIME || (*number < LAST_REAL_TIME && !(taken >> *number & 1));
}

static void write_name(Writer *writer, const Option *option)
{
    if (option->name)
        writer_format(writer, "--%s", option->name);
    else
        writer_format(writer, "-%c", option->letter);
}

static bool takes_size(const Option *option)
{
    return option->type == OPTION_SIZE || option->type == OPTION_SIZE_OR_SHARE;
}

static bool parse_scalar(const Option *option, const char *text, uint64_t *value)
{
    if (option->type == OPTION_CHOICE)
        return parse_choice(option->value, text, value);
    if (option->type == OPTION_SET)
        return parse_set(option->value, text, value);
    if (option->type == OPTION_SIGNAL || option->type == OPTION_ANY_SIGNAL)
        return parse_signal(text, option->type == OPTION_ANY_SIGNAL, value);
    if (option->type == OPTION_DURATION)
        return parse_duration(text, value) && *value >= option->minimum;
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

static void explain_size(const Option *option, Writer *error)
{
    writer_text(error, "a size such as 64K or 1.5G, from ");
    writer_size(error, option->minimum);
    writer_text(error, " to ");
    writer_size(error, option->maximum);
    writer_text(error, option->type == OPTION_SIZE ? "" : ", or a share from 1% to 100%");
}

static void explain_scalar(const Option *option, const char *text, Writer *error)
{
    write_name(error, option);
    writer_text(error, " takes ");
    if (option->type == OPTION_CHOICE)
        writer_text(error, option->value);
    else if (option->type == OPTION_SET)
        writer_format(error, "all, none, or some of %s with commas between them", option->value);
    else if (option->type == OPTION_SIGNAL)
        writer_text(error, "a signal that is free for use, such as USR2 or RTMIN+1");
    else if (option->type == OPTION_ANY_SIGNAL)
        writer_text(error, "a signal other than KILL, such as USR1, SIGSEGV or 15");
    else if (option->type == OPTION_DURATION)
        writer_format(error, "a duration%s such as 250ms, 10s or 5m", option->minimum ? " above zero," : "");
    else if (takes_size(option))
        explain_size(option, error);
    else
        writer_format(error, "%s from %lu to %lu", option->type == OPTION_NUMBER ? "a number" : "a power of two",
                      option->minimum, option->maximum);
    writer_format(error, ", not '%s'", text);
}

static bool store(OptionParser *parser, const Option *option, const char *text)
{
    void *field = (char *)parser->values + option->offset;
    parser->given |= 1UL << (option - parser->table);
    if (option->type == OPTION_FLAG) {
        *(bool *)field = true;
    } else if (option->type == OPTION_TEXT) {
        *(const char **)field = text;
    } else if (option->type == OPTION_LIST) {
        OptionList *list = field;
        if (list->count == MAX_LIST_ITEMS) {
            write_name(parser->error, option);
            writer_format(parser->error, " can be given at most %d times", MAX_LIST_ITEMS);
            return false;
        }
        list->items[list->count++] = text;
    } else if (!parse_scalar(option, text, field)) {
        explain_scalar(option, text, parser->error);
        return false;
    }
    return true;
}

/* `attached` is the value within the option's own word, or NULL. */
static size_t take_value(OptionParser *parser, const Option *option, const char *attached, const char *next)
{
    const char *text = attached ? attached : next;
    bool flag = option->type == OPTION_FLAG;
    if (flag ? !attached : text && *text && (attached || !text_after(text, "--")))
        return !store(parser, option, text) ? 0 : attached || flag ? 1 : 2;
    write_name(parser->error, option);
    if (flag)
        writer_text(parser->error, " takes no value");
    else
        writer_format(parser->error, " needs a value: %s", option->value);
    return 0;
}

static size_t refuse_unknown(OptionParser *parser, const char *word)
{
    const char *name = word + (*word == '-');
    name += *name == '-';
    size_t length = 0;
    while (name[length] && name[length] != '=')
        length++;
    Nearest nearest = nearest_to(name, length);
    for (const Option *option = parser->table; option->help; option++)
        nearest_consider(&nearest, option->name);
    for (const Option *option = parser->others; option && option->help; option++)
        nearest_consider(&nearest, option->name);
    writer_format(parser->error, "unknown option '%s'", word);
    if (nearest.name)
        writer_format(parser->error, " (the nearest is --%s)", nearest.name);
    return 0;
}

static size_t parse_letters(OptionParser *parser, char *const *words)
{
    for (const char *letter = words[0] + 1;; letter++) {
        const Option *option = parser->table;
        while (option->help && option->letter != *letter)
            option++;
        if (!option->help)
            return refuse_unknown(parser, words[0]);
        if (option->type != OPTION_FLAG || !letter[1])
            return take_value(parser, option, letter[1] ? letter + 1 : NULL, words[1]);
        store(parser, option, NULL);
    }
}

size_t option_parse(OptionParser *parser, char *const *words)
{
    const char *name = text_after(words[0], "--");
    if (!name && words[0][0] == '-' && words[0][1])
        return parse_letters(parser, words);
    for (const Option *option = parser->table; name && option->help; option++) {
        const char *rest = option->name ? text_after(name, option->name) : NULL;
        if (rest && (!*rest || *rest == '='))
            return take_value(parser, option, *rest ? rest + 1 : NULL, words[1]);
    }
    return refuse_unknown(parser, words[0]);
}

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* Cuts the next word out of `*line`, or returns NULL. */
char *option_next_word(char **line, bool *unclosed)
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

bool option_parse_line(OptionParser *parser, char *line)
{
    if (text_after(line, "\xef\xbb\xbf"))
        line += 3;
    bool unclosed = false;
    char *words[3] = {option_next_word(&line, &unclosed)};
    while (words[0]) {
        words[1] = option_next_word(&line, &unclosed);
        if (unclosed) {
            writer_text(parser->error, "a quotation mark is not closed");
            return false;
        }
        size_t taken = option_parse(parser, words);
        if (taken == 0)
            return false;
        words[0] = taken == 1 ? words[1] : option_next_word(&line, &unclosed);
    }
    return true;
}

static void write_text(Writer *line, const Option *option, const char *text)
{
    writer_format(line, " --%s=", option->name);
    escape_shell(line, text);
}

void option_write_choices(Writer *line, const char *choices, uint64_t set)
{
    writer_text(line, set ? "" : "none");
    for (; set && *choices; choices = next_choice(choices), set >>= 1) {
        for (const char *at = choices; (set & 1) && *at && *at != '|'; at++)
            writer_char(line, *at);
        writer_text(line, (set & 1) && set > 1 ? "," : "");
    }
}

static void write_scalar(Writer *line, const Option *option, uint64_t value)
{
    writer_format(line, " --%s=", option->name);
    if (option->type == OPTION_DURATION) {
        writer_format(line, "%lums", value / 1000000);
        return;
    }
    if (option->type == OPTION_CHOICE || option->type == OPTION_SET)
        option_write_choices(line, option->value, option->type == OPTION_SET ? value : 1UL << value);
    else
        writer_format(line, "%lu%s", value & ~PERCENTAGE, value & PERCENTAGE ? "%" : "");
}

void option_write(Writer *line, const Option *option, const void *values)
{
    const void *field = (const char *)values + option->offset;
    if (option->type == OPTION_FLAG) {
        if (*(const bool *)field)
            writer_format(line, " --%s", option->name);
    } else if (option->type == OPTION_TEXT) {
        if (*(const char *const *)field)
            write_text(line, option, *(const char *const *)field);
    } else if (option->type == OPTION_LIST) {
        const OptionList *list = field;
        for (size_t i = 0; i < list->count; i++)
            write_text(line, option, list->items[i]);
    } else {
        write_scalar(line, option, *(const uint64_t *)field);
    }
}

size_t option_size(const Option *option)
{
    return option->type == OPTION_FLAG ? sizeof(bool) : option->type == OPTION_LIST ? sizeof(OptionList) : 8;
}
