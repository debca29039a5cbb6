#include "agent/intercept/format.h"

#include <stdlib.h>

#include "agent/intercept/check.h"

/* Arguments beyond these limits go unchecked, and so does all that follows a conversion that we do not know. */
enum { MAX_ARGUMENTS = 64, MAX_POINTERS = 32, NO_ARGUMENT = -1 };

typedef enum { CLASS_UNKNOWN, CLASS_WORD, CLASS_DOUBLE, CLASS_LONG_DOUBLE } ArgumentClass;

typedef struct {
    int precision; /* negative: none */
    int8_t argument;
    int8_t precision_argument;
    uint8_t width; /* of the string's characters, or of the integer that %n writes */
    bool writes;
} PointerUse;

typedef struct {
    const char *at;
    size_t width;
    int next_argument;
    bool incomplete;
    uint8_t classes[MAX_ARGUMENTS];
    size_t use_count;
    PointerUse uses[MAX_POINTERS];
} Parser;

ALWAYS_INLINE wchar_t current(const Parser *parser)
{
    return parser->width == 1 ? (unsigned char)*parser->at : *(const wchar_t *)parser->at;
}

ALWAYS_INLINE bool accept_character(Parser *parser, wchar_t character)
{
    bool found = current(parser) == character;
    parser->at += found ? parser->width : 0;
    return found;
}

static int read_number(Parser *parser)
{
    int64_t number = 0;
    for (; current(parser) >= '0' && current(parser) <= '9'; parser->at += parser->width)
        number = (int64_t)min_u64((uint64_t)(number * 10 + current(parser) - '0'), INT32_MAX);
    return (int)number;
}

/* The N of "N$", from zero. */
static int read_position(Parser *parser)
{
    const char *start = parser->at;
    int number = read_number(parser);
    if (number > 0 && accept_character(parser, '$'))
        return number - 1;
    parser->at = start;
    return NO_ARGUMENT;
}

static int8_t take_argument(Parser *parser, int position, ArgumentClass class)
{
    int index = position == NO_ARGUMENT ? parser->next_argument++ : position;
    if (index >= MAX_ARGUMENTS) {
        parser->incomplete = true;
        return NO_ARGUMENT;
    }
    parser->classes[index] = class;
    return (int8_t)index;
}

/* The size of the integer that the length modifier names; 16 for the ones that make a double long. */
static uint8_t read_length(Parser *parser)
{
    if (accept_character(parser, 'h'))
        return accept_character(parser, 'h') ? 1 : 2;
    if (accept_character(parser, 'l'))
        return accept_character(parser, 'l') ? 16 : 8;
    if (accept_character(parser, 'L') || accept_character(parser, 'q'))
        return 16;
    return accept_character(parser, 'z') || accept_character(parser, 'Z') || accept_character(parser, 'j') ||
                   accept_character(parser, 't')
               ? 8
               : 4;
}

static bool is_one_of(wchar_t character, const char *set)
{
    while (*set && *set != character)
        set++;
    return *set != '\0';
}

static void read_conversion(Parser *parser)
{
    PointerUse use = {.precision = -1, .precision_argument = NO_ARGUMENT};
    int position = read_position(parser);
    while (current(parser) <= 'I' && is_one_of(current(parser), "-0+ #'I"))
        parser->at += parser->width;
    if (accept_character(parser, '*'))
        take_argument(parser, read_position(parser), CLASS_WORD);
    read_number(parser);
    if (accept_character(parser, '.')) {
        if (accept_character(parser, '*'))
            use.precision_argument = take_argument(parser, read_position(parser), CLASS_WORD);
        else
            use.precision = read_number(parser);
    }
    uint8_t length = read_length(parser);
    wchar_t conversion = current(parser);
    parser->at += conversion ? parser->width : 0;

    if (is_one_of(conversion, "duxicpoXCbB")) {
        take_argument(parser, position, CLASS_WORD);
    } else if (is_one_of(conversion, "sSn") && parser->use_count < MAX_POINTERS) {
        use.argument = take_argument(parser, position, CLASS_WORD);
        use.writes = conversion == 'n';
        use.width = use.writes ? (uint8_t)min_u64(length, 8) : conversion == 'S' || length >= 8 ? sizeof(wchar_t) : 1;
        if (!parser->incomplete)
            parser->uses[parser->use_count++] = use;
    } else if (is_one_of(conversion, "fgeFGEaA")) {
        take_argument(parser, position, length == 16 ? CLASS_LONG_DOUBLE : CLASS_DOUBLE);
    } else if (conversion != '%' && conversion != 'm') {
        parser->incomplete = true;
    }
}

/* Returns how many could be fetched: where an argument's class is unknown, so is the place of the next. */
static int fetch_arguments(const Parser *parser, va_list arguments, uint64_t *values)
{
    va_list copy;
    va_copy(copy, arguments);
    int count = 0;
    for (; count < MAX_ARGUMENTS && parser->classes[count] != CLASS_UNKNOWN; count++) {
        if (parser->classes[count] == CLASS_WORD)
            values[count] = va_arg(copy, uint64_t);
        else if (parser->classes[count] == CLASS_DOUBLE) // NOLINTNEXTLINE(bugprone-branch-clone): the types differ
            values[count] = va_arg(copy, double) != 0;
        else
            values[count] = va_arg(copy, long double) != 0;
    }
    va_end(copy);
    return count;
}

/* A precision counts output characters, and a wide character may become several. */
static size_t limit_of(int precision, size_t string_width, size_t format_width)
{
    if (precision < 0)
        return NO_LIMIT;
    return string_width > format_width ? ((size_t)precision + MB_CUR_MAX - 1) / MB_CUR_MAX : (size_t)precision;
}

bool format_check(const void *format, size_t width, va_list arguments, const void *output, size_t size)
{
    if (!format)
        return true;
    check_string(format, NO_LIMIT, width);
    Parser parser;
    parser.at = format, parser.width = width, parser.next_argument = 0, parser.incomplete = false, parser.use_count = 0;
    __builtin_memset(parser.classes, CLASS_UNKNOWN, sizeof parser.classes);
    while (current(&parser) && !parser.incomplete) {
        if (accept_character(&parser, '%'))
            read_conversion(&parser);
        else
            parser.at += width;
    }

    uint64_t values[MAX_ARGUMENTS];
    int count = parser.use_count ? fetch_arguments(&parser, arguments, values) : 0;
    bool overlaps = parser.incomplete || (Address)format - (Address)output < size;
    for (const PointerUse *use = parser.uses; use < parser.uses + parser.use_count; use++) {
        if (use->argument >= count || use->precision_argument >= count) {
            overlaps = true;
            continue;
        }
        const void *pointer = (const void *)values[use->argument];
        int precision = use->precision_argument == NO_ARGUMENT ? use->precision : (int)values[use->precision_argument];
        if (use->writes)
            check_write(pointer, use->width);
        else
            check_string(pointer, limit_of(precision, use->width, width), use->width);
        overlaps |= (Address)pointer - (Address)output < size;
    }
    return overlaps;
}
