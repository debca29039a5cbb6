#include "cli/arguments.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"

static void print_help(const Syntax *syntax)
{
    printf("usage: inquest %s %s\n\n", syntax->name, syntax->usage);
    for (const Option *option = syntax->options; option->help; option++) {
        if (syntax->only_common && !option->common)
            continue;
        char usage[128];
        Writer writer = WRITER_OVER(usage);
        if (option->letter)
            writer_format(&writer, "-%c%s", option->letter, option->name ? ", " : "");
        if (option->name)
            writer_format(&writer, "--%s", option->name);
        printf("  %s %-*s %s\n", usage, (int)(28 - min_u64(writer.length, 28)), option->value ? option->value : "",
               option->help);
    }
    printf("\n%s\n", syntax->epilogue);
}

Error *usage_error(const Syntax *syntax, const char *reason)
{
    return error_create(0, "%s; see 'inquest %s --help'", reason, syntax->name);
}

Error *arguments_parse(const Syntax *syntax, char **words, void *values, Arguments *arguments)
{
    char reason[512];
    Writer writer = WRITER_OVER(reason);
    OptionParser parser = {syntax->options, values, 0, &writer};
    *arguments = (Arguments){.operands = words};
    bool options_ended = false;
    for (size_t taken; *words; words += taken) {
        taken = 1;
        if (options_ended || (*words)[0] != '-' || !(*words)[1]) {
            arguments->operands[arguments->operand_count++] = *words;
            options_ended |= syntax->runs_program;
        } else if (text_equal(*words, "--")) {
            options_ended = true;
        } else if ((arguments->helped = text_equal(*words, "--help") || text_equal(*words, "-h"))) {
            print_help(syntax);
            return NULL;
        } else if ((taken = option_parse(&parser, words)) == 0) {
            return usage_error(syntax, reason);
        }
    }
    arguments->operands[arguments->operand_count] = NULL;
    arguments->given = parser.given;
    for (const Option *option = syntax->options; syntax->only_common && option->help; option++) {
        if (!option->common && (parser.given >> (option - syntax->options) & 1)) {
            writer_format(&writer, "--%s is an option of 'inquest run' only", option->name);
            return usage_error(syntax, reason);
        }
    }
    return NULL;
}

char **arguments_split_program(char **words)
{
    while (*words && !text_equal(*words, "--"))
        words++;
    if (!*words)
        return NULL;
    *words = NULL;
    return words + 1;
}
