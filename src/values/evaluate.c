#include "values/evaluate.h"

#include "base/scan.h"
#include "symbols/spelling.h"
#include "values/objects.h"
#include "values/operators.h"
#include "values/parser.h"

enum { MAX_NESTING = 100, ANY_NAME = NAME_ANY_VALUE | NAME_ANY_TYPE };

typedef struct {
    const char *sign;
    Operator operation;
    int precedence;
} Infix;

/* A sign comes before those that it starts with. */
static const Infix infixes[] = {
    {"||", OPERATOR_OR_ELSE, 1}, {"&&", OPERATOR_AND_ALSO, 2}, {"|", OPERATOR_OR, 3},         {"^", OPERATOR_XOR, 4},
    {"&", OPERATOR_AND, 5},      {"==", OPERATOR_EQUAL, 6},    {"!=", OPERATOR_UNEQUAL, 6},   {"<<", OPERATOR_LEFT, 8},
    {">>", OPERATOR_RIGHT, 8},   {"<=", OPERATOR_AT_MOST, 7},  {">=", OPERATOR_AT_LEAST, 7},  {"<", OPERATOR_LESS, 7},
    {">", OPERATOR_GREATER, 7},  {"@", OPERATOR_REPEAT, 9},    {"+", OPERATOR_PLUS, 10},      {"-", OPERATOR_MINUS, 10},
    {"*", OPERATOR_TIMES, 11},   {"/", OPERATOR_DIVIDE, 11},   {"%", OPERATOR_REMAINDER, 11},
};

static Datum parse_expression(Parser *parser);
static Datum parse_unary(Parser *parser);

static Datum nested(Parser *parser, Datum (*parse)(Parser *), bool is_skipped)
{
    Evaluator *evaluator = parser->evaluator;
    if (parser->depth == MAX_NESTING)
        evaluator_fail(evaluator, "the expression is nested too deeply");
    if (evaluator->error)
        return datum_none(evaluator);
    parser->depth++;
    evaluator->unevaluated += is_skipped;
    Datum datum = datum_referent(evaluator, parse(parser));
    evaluator->unevaluated -= is_skipped;
    parser->depth--;
    return datum;
}

static const char *take_word(Parser *parser, const char *what)
{
    size_t length = spelling_word_length(parser->at);
    const char *word = evaluator_keep(parser->evaluator, copy_text_prefix(parser->at, length));
    if (length == 0)
        parser_complain(parser, what);
    parser_move(parser, parser->at + length);
    return word;
}

static Datum parse_constant(Parser *parser)
{
    Evaluator *evaluator = parser->evaluator;
    bool is_true = parser_accept_word(parser, "true");
    if (is_true || parser_accept_word(parser, "false"))
        return datum_of_bits(evaluator, bool_type(evaluator), is_true);
    if (parser_accept_word(parser, "NULL") || parser_accept_word(parser, "nullptr"))
        return datum_of_bits(evaluator, type_pointer_to(void_type(evaluator)), 0);
    return parse_literal(parser);
}

static Datum parse_primary(Parser *parser)
{
    Evaluator *evaluator = parser->evaluator;
    if (parser_accept(parser, "$"))
        return lookup_register(evaluator, take_word(parser, "a register"));
    Datum datum = parse_constant(parser);
    if (datum.type)
        return datum;
    Name name = parser_name(parser);
    if (!name.text && parser_accept(parser, "(")) {
        datum = nested(parser, parse_expression, false);
        parser_expect(parser, ")");
        return datum;
    }
    if (!name.text)
        return parser_complain(parser, "a value");
    Meaning meaning = lookup_or_fail(evaluator, name.text, ANY_NAME, name.file);
    if (meaning.is_type)
        evaluator_fail(evaluator, "'%s' is a type; 'dt' shows it", name.text);
    return meaning.is_type ? datum_none(evaluator) : meaning.datum;
}

/* As in gdb, either sign does for both objects and pointers. */
static Datum parse_member(Parser *parser, Datum object, bool has_arrow)
{
    Evaluator *evaluator = parser->evaluator;
    const char *name = take_word(parser, "a field");
    if (*parser->at == '(')
        return object;
    Datum own = has_arrow ? (Datum){0} : object_find_member(evaluator, object, name);
    if (own.type)
        return own;
    TypeKind kind = type_stripped(operate_decay(evaluator, object).type)->kind;
    return object_member(evaluator, kind == TYPE_POINTER ? operate_unary(evaluator, '*', object) : object, name);
}

static Datum parse_postfix(Parser *parser)
{
    Evaluator *evaluator = parser->evaluator;
    for (Datum datum = parse_primary(parser);;) {
        bool has_arrow = parser_accept(parser, "->");
        if (has_arrow || parser_accept(parser, ".")) {
            datum = parse_member(parser, datum_referent(evaluator, datum), has_arrow);
        } else if (parser_accept(parser, "[")) {
            datum = operate_index(evaluator, datum_referent(evaluator, datum), nested(parser, parse_expression, false));
            parser_expect(parser, "]");
        } else if (parser_accept(parser, "(")) {
            evaluator_fail(evaluator, "functions cannot be called: no code is run in the target");
        } else {
            return datum;
        }
    }
}

/* NULL, without a move, unless a type in parentheses is next. */
static Type *parse_type_in_parentheses(Parser *parser)
{
    const char *start = parser->at;
    Parser trial = {parser->evaluator, scan_blanks(text_after(start, "(")), parser->depth};
    if (!trial.at || parse_constant(&trial).type)
        return NULL;
    Type *type = parser_accept(parser, "(") ? parse_type(parser, ANY_NAME) : NULL;
    if (type)
        parser_expect(parser, ")");
    else
        parser->at = start;
    return type;
}

static Datum parse_sizeof(Parser *parser)
{
    Evaluator *evaluator = parser->evaluator;
    Type *type = parse_type_in_parentheses(parser);
    uint64_t size = size_of_type(evaluator, type ? type : nested(parser, parse_unary, true).type);
    return datum_of_bits(evaluator, integer_type(evaluator, sizeof(size_t), false), size);
}

static void refuse_changes(Parser *parser)
{
    if (text_after(parser->at, "++") || text_after(parser->at, "--") || (*parser->at == '=' && parser->at[1] != '='))
        evaluator_fail(parser->evaluator, "an expression cannot change anything");
}

static Datum parse_unary(Parser *parser)
{
    refuse_changes(parser);
    char sign = *parser->at;
    if (sign && strchr("-+!~*&", sign)) {
        parser_move(parser, parser->at + 1);
        return operate_unary(parser->evaluator, sign, nested(parser, parse_unary, false));
    }
    if (parser_accept_word(parser, "sizeof"))
        return parse_sizeof(parser);
    Type *type = parse_type_in_parentheses(parser);
    return type ? operate_cast(parser->evaluator, type, nested(parser, parse_unary, false)) : parse_postfix(parser);
}

static const Infix *accept_infix(Parser *parser, int least)
{
    refuse_changes(parser);
    for (const Infix *infix = infixes; infix < infixes + COUNT_OF(infixes); infix++)
        if (text_after(parser->at, infix->sign))
            return infix->precedence >= least && parser_accept(parser, infix->sign) ? infix : NULL;
    return NULL;
}

static Datum parse_binary(Parser *parser, int least);

static Datum parse_logical(Parser *parser, const Infix *infix, Datum left)
{
    Evaluator *evaluator = parser->evaluator;
    bool first = operate_test(evaluator, left), decides = first == (infix->operation == OPERATOR_OR_ELSE);
    evaluator->unevaluated += decides;
    bool second = operate_test(evaluator, datum_referent(evaluator, parse_binary(parser, infix->precedence + 1)));
    evaluator->unevaluated -= decides;
    return datum_of_bits(evaluator, bool_type(evaluator), decides ? first : second);
}

static Datum parse_binary(Parser *parser, int least)
{
    Evaluator *evaluator = parser->evaluator;
    Datum left = parse_unary(parser);
    for (const Infix *infix; (infix = accept_infix(parser, least));) {
        left = datum_referent(evaluator, left);
        left = infix->operation <= OPERATOR_AND_ALSO
                   ? parse_logical(parser, infix, left)
                   : operate_binary(evaluator, infix->operation, left,
                                    datum_referent(evaluator, parse_binary(parser, infix->precedence + 1)));
    }
    return left;
}

static Datum parse_expression(Parser *parser)
{
    Datum condition = parse_binary(parser, 0);
    if (!parser_accept(parser, "?"))
        return condition;
    bool holds = operate_test(parser->evaluator, datum_referent(parser->evaluator, condition));
    Datum first = nested(parser, parse_expression, !holds);
    parser_expect(parser, ":");
    Datum second = nested(parser, parse_expression, holds);
    return holds ? first : second;
}

Datum evaluate(Evaluator *evaluator, const char *expression)
{
    Parser parser = {evaluator, scan_blanks(expression), 0};
    Datum datum = parse_expression(&parser);
    if (*parser.at)
        parser_complain(&parser, "an operator");
    return evaluator->error ? datum_none(evaluator) : datum;
}

Type *evaluate_type(Evaluator *evaluator, const char *text)
{
    Parser parser = {evaluator, scan_blanks(text), 0};
    Type *type = parse_type(&parser, NAME_ANY_TYPE);
    if (!type || *parser.at)
        parser_complain(&parser, type ? "the end of the type" : "a type");
    return evaluator->error ? datum_none(evaluator).type : type;
}

size_t evaluate_type_length(Evaluator *evaluator, const char *text)
{
    Parser parser = {evaluator, scan_blanks(text), 0};
    if (!parse_type(&parser, NAME_ANY_TYPE))
        parser_complain(&parser, "a type");
    return (size_t)(parser.at - text);
}

Address evaluate_address(Evaluator *evaluator, const char *expression)
{
    Datum datum = datum_referent(evaluator, evaluate(evaluator, expression));
    Datum pointer = operate_decay(evaluator, datum);
    if (type_stripped(pointer.type)->kind == TYPE_POINTER)
        return (Address)datum_bits(evaluator, pointer);
    bool is_number = type_is_integral(type_stripped(datum.type)) && datum.storage == STORED_HERE;
    return is_number ? (Address)datum_bits(evaluator, datum) : datum_address(evaluator, datum);
}
