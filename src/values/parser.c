#include "values/parser.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/scan.h"
#include "symbols/spelling.h"
#include "values/operators.h"

void parser_move(Parser *parser, const char *to)
{
    parser->at = to + strspn(to, " \t");
}

bool parser_accept(Parser *parser, const char *mark)
{
    const char *rest = parser->evaluator->error ? NULL : text_after(parser->at, mark);
    if (rest)
        parser_move(parser, rest);
    return rest != NULL;
}

bool parser_accept_word(Parser *parser, const char *word)
{
    return spelling_word_length(parser->at) == strlen(word) && parser_accept(parser, word);
}

Datum parser_complain(Parser *parser, const char *expected)
{
    if (*parser->at)
        evaluator_fail(parser->evaluator, "expected %s at '%.40s'", expected, parser->at);
    evaluator_fail(parser->evaluator, "expected %s at the end", expected);
    return datum_none(parser->evaluator);
}

void parser_expect(Parser *parser, const char *mark)
{
    AUTO_FREE char *quoted = format_text("'%s'", mark);
    if (!parser_accept(parser, mark))
        parser_complain(parser, quoted);
}

/* They are told from a comparison by what they hold, and by what follows them. */
static const char *past_template_arguments(const char *start)
{
    const char *at = start;
    for (int depth = 0; *start == '<' && *at && !strchr("|=?", *at) && !text_after(at, "&& ") && !text_after(at, "->");
         at++) {
        depth += (*at == '<') - (*at == '>');
        if (depth == 0)
            return strchr(" :*&)[", at[1]) ? at + 1 : start;
    }
    return start;
}

static const char *past_name(const char *at)
{
    const char *end = NULL;
    for (at = scan_optional(at, "::"); at; at = scan_text(end, "::")) {
        const char *anonymous = text_after(at, "(anonymous namespace)");
        if (!anonymous && (spelling_word_length(at) == 0 || isdigit((uint8_t)*at)))
            break;
        end = anonymous ? anonymous : past_template_arguments(at + spelling_word_length(at));
    }
    return end;
}

static const char *take_name(Parser *parser)
{
    bool is_quoted = *parser->at == '\'';
    const char *start = parser->at + is_quoted, *end = is_quoted ? strchr(start, '\'') : past_name(start);
    if (!end || end == start)
        return NULL;
    parser_move(parser, end + is_quoted);
    return evaluator_keep(parser->evaluator, copy_text_prefix(start, (size_t)(end - start)));
}

Name parser_name(Parser *parser)
{
    bool is_quoted = *parser->at == '\'';
    const char *first = take_name(parser);
    return first && is_quoted && parser_accept(parser, "::") ? (Name){take_name(parser), first} : (Name){first, NULL};
}

/* Steps over one character of a literal, which may be an escape. */
static unsigned long take_character(const char **text)
{
    static const char letters[] = "abfnrtv\\'\"", meanings[] = "\a\b\f\n\r\t\v\\'\"";
    char *at = (char *)*text;
    const char *letter = *at == '\\' && at[1] ? strchr(letters, at[1]) : NULL;
    unsigned long value = (uint8_t)*at;
    if (letter) {
        value = (uint8_t)meanings[letter - letters];
        at += 2;
    } else if (*at == '\\') {
        bool is_hex = at[1] == 'x';
        AUTO_FREE char *digits = copy_text_prefix(at + 1 + is_hex, strnlen(at + 1 + is_hex, is_hex ? 2 : 3));
        char *end;
        value = strtoul(digits, &end, is_hex ? 16 : 8);
        at += 1 + is_hex + (end - digits);
    } else {
        at += *at != '\0';
    }
    *text = at;
    return value;
}

char *parse_quoted(const char **text)
{
    const char *at = *text + (**text == '"');
    char *plain = allocate(strlen(at) + 1, 1), *end = plain;
    bool is_sound = at > *text;
    while (is_sound && *at != '"')
        is_sound = (*end++ = (char)take_character(&at)) != '\0';
    *text = at + is_sound;
    if (!is_sound)
        free(plain);
    return is_sound ? plain : NULL;
}

static Datum parse_character(Parser *parser)
{
    const char *at = parser->at + 1;
    unsigned long value = take_character(&at);
    if (*at != '\'')
        return (Datum){0};
    parser_move(parser, at + 1);
    return datum_of_bits(parser->evaluator, character_type(parser->evaluator), value);
}

static Datum parse_float(Parser *parser)
{
    char *end;
    long double number = strtold(parser->at, &end);
    uint64_t size = ascii_lower(*end) == 'f'   ? sizeof(float)
                    : ascii_lower(*end) == 'l' ? sizeof(long double)
                                               : sizeof(double);
    parser_move(parser, end + (size != sizeof(double)));
    return datum_of_float(parser->evaluator, float_type(parser->evaluator, size), number);
}

static Datum parse_integer(Parser *parser)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(parser->at, &end, 0);
    size_t suffix = strspn(end, "uUlL");
    if (errno || spelling_word_length(end) != suffix)
        return parser_complain(parser, "a number of at most 64 bits, with 0x if it is hex,");
    bool is_unsigned = strcspn(end, "uU") < suffix, is_decimal = *parser->at != '0';
    bool is_long = strcspn(end, "lL") < suffix || number > (is_decimal && !is_unsigned ? INT32_MAX : UINT32_MAX);
    is_unsigned |= number > (is_long ? INT64_MAX : INT32_MAX);
    parser_move(parser, end + suffix);
    return datum_of_bits(parser->evaluator,
                         integer_type(parser->evaluator, is_long ? sizeof(long) : sizeof(int), !is_unsigned), number);
}

Datum parse_literal(Parser *parser)
{
    const char *at = parser->at, *after_digits = at + strspn(at, "0123456789");
    if (*at == '\'')
        return parse_character(parser);
    if (!isdigit((uint8_t)at[*at == '.']))
        return (Datum){0};
    bool has_exponent = ascii_lower(*after_digits) == 'e' && after_digits[1] && strchr("+-0123456789", after_digits[1]);
    return *after_digits == '.' || has_exponent ? parse_float(parser) : parse_integer(parser);
}
