/* The types in casts. Qualifiers are dropped. */
#include "values/parser.h"

#include "base/scan.h"
#include "values/operators.h"

enum { MAX_DIMENSIONS = 8 };

static void skip_qualifiers(Parser *parser)
{
    while (parser_accept_word(parser, "const") || parser_accept_word(parser, "volatile"))
        continue;
}

static Type *parse_basic(Parser *parser)
{
    enum { VOID, BOOL, C_BOOL, FLOAT, DOUBLE, CHAR, SHORT, INT, LONG, WIDE, SIGNED, UNSIGNED, WORDS };
    static const char *const words[WORDS] = {"void",  "bool", "_Bool", "float",    "double", "char",
                                             "short", "int",  "long",  "__int128", "signed", "unsigned"};
    Evaluator *evaluator = parser->evaluator;
    bool has[WORDS] = {0}, has_any = false;
    for (size_t i = 0; i < WORDS;) {
        bool found = parser_accept_word(parser, words[i]);
        has[i] |= found;
        has_any |= found;
        i = found ? 0 : i + 1;
    }
    if (has[VOID] || has[BOOL] || has[C_BOOL])
        return has[VOID] ? void_type(evaluator) : bool_type(evaluator);
    if (has[FLOAT] || has[DOUBLE])
        return float_type(evaluator, has[FLOAT] ? sizeof(float) : has[LONG] ? sizeof(long double) : sizeof(double));
    if (has[CHAR] && !has[SIGNED] && !has[UNSIGNED])
        return character_type(evaluator);
    uint64_t size = has[CHAR]    ? 1
                    : has[SHORT] ? sizeof(short)
                    : has[LONG]  ? sizeof(long)
                    : has[WIDE]  ? sizeof(__int128)
                                 : sizeof(int);
    return has_any ? integer_type(evaluator, size, !has[UNSIGNED]) : NULL;
}

/* A program's debugging information has only those that it uses. */
static Type *standard_type(Evaluator *evaluator, const char *name)
{
    static const struct {
        const char *name;
        uint8_t size;
        bool is_signed;
    } types[] = {{"int8_t", 1, true},   {"int16_t", 2, true},   {"int32_t", 4, true},   {"int64_t", 8, true},
                 {"uint8_t", 1, false}, {"uint16_t", 2, false}, {"uint32_t", 4, false}, {"uint64_t", 8, false},
                 {"size_t", 8, false},  {"uintptr_t", 8, false}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (text_equal(name, types[i].name))
            return types_basic(&evaluator->types, TYPE_INTEGER, types[i].name, types[i].size, types[i].is_signed);
    return NULL;
}

static Type *parse_named(Parser *parser, unsigned kinds)
{
    bool is_tag = parser_accept_word(parser, "struct") || parser_accept_word(parser, "class") ||
                  parser_accept_word(parser, "union") || parser_accept_word(parser, "enum");
    Name name = parser_name(parser);
    if (!name.text)
        return is_tag ? parser_complain(parser, "the name of a type").type : NULL;
    Type *standard = is_tag ? NULL : standard_type(parser->evaluator, name.text);
    if (standard)
        return standard;
    if (is_tag || !(kinds & NAME_ANY_VALUE) || scan_text(scan_blanks(scan_text(parser->at, "*")), ")"))
        return lookup_or_fail(parser->evaluator, name.text, is_tag ? NAME_TAG : NAME_ANY_TYPE, name.file).datum.type;
    Meaning meaning = lookup_name(parser->evaluator, name.text, kinds, name.file);
    return meaning.is_type ? meaning.datum.type : NULL;
}

static Type *parse_dimensions(Parser *parser, Type *element, unsigned depth)
{
    if (depth == MAX_DIMENSIONS || !parser_accept(parser, "["))
        return element;
    uint64_t count;
    const char *end = scan_decimal(parser->at, &count);
    if (!end)
        return parser_complain(parser, "a count").type;
    parser_move(parser, end);
    parser_expect(parser, "]");
    return type_array_of(parse_dimensions(parser, element, depth + 1), count);
}

Type *parse_type(Parser *parser, unsigned kinds)
{
    const char *start = parser->at;
    skip_qualifiers(parser);
    Type *type = parse_basic(parser);
    if (!type && !(type = parse_named(parser, kinds))) {
        parser->at = start;
        return NULL;
    }
    for (skip_qualifiers(parser); parser_accept(parser, "*"); skip_qualifiers(parser))
        type = type_pointer_to(type);
    bool points_to_array = parser_accept(parser, "(*)");
    if (points_to_array && *parser->at != '[')
        parser_complain(parser, "'['");
    type = parse_dimensions(parser, type, 0);
    return points_to_array ? type_pointer_to(type) : type;
}
