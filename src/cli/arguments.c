#include "cli/arguments.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "dotnet/find_dac.h"
#include "symbols/symbol_server.h"

typedef struct {
    const char *dac;
    const char *server;
} DotnetSettings;

static const Option dotnet_options[] = {
    {"dac", "PATH", "for .NET, use this " DAC_FILE_NAME ", or the one in this folder", OPTION_TEXT,
     .offset = offsetof(DotnetSettings, dac)},
    {"symbol-server", "URL", "fetch that library, and PDBs, from this .NET symbol server", OPTION_TEXT,
     .offset = offsetof(DotnetSettings, server)},
    {0},
};

static bool is_dotnet_option(const char *word)
{
    for (const Option *option = dotnet_options; text_after(word, "--") && option->help; option++) {
        const char *rest = text_after(word + 2, option->name);
        if (rest && (!*rest || *rest == '='))
            return true;
    }
    return false;
}

static Error *apply_dotnet_settings(const Syntax *syntax, const DotnetSettings *settings)
{
    if (settings->server && !text_after_any_case(settings->server, "http://") &&
        !text_after_any_case(settings->server, "https://"))
        return usage_error(syntax, "--symbol-server takes a URL that begins with https:// or http://");
    if (settings->dac && access(settings->dac, R_OK) != 0)
        return error_create(errno, "cannot read %s, which --dac names", settings->dac);
    dac_set_path(settings->dac);
    symbol_server_set(settings->server);
    return NULL;
}

const Option *syntax_next_option(const Syntax *syntax, const Option *option)
{
    option = option ? option + 1 : syntax->options;
    for (const Option *shared = dotnet_options + 1; shared < dotnet_options + COUNT_OF(dotnet_options); shared++)
        if (option == shared)
            return option->help ? option : NULL;
    while (option->help && syntax->only_common && !option->common)
        option++;
    return option->help ? option : syntax->reads_dotnet ? dotnet_options : NULL;
}

char *option_spelling(const Option *option)
{
    return !option->name    ? format_text("-%c", option->letter)
           : option->letter ? format_text("-%c, --%s", option->letter, option->name)
                            : format_text("--%s", option->name);
}

void syntax_print_help(const Syntax *syntax)
{
    printf("usage: inquest %s %s\n\n", syntax->name, syntax->usage);
    EACH_OPTION (option, syntax) {
        AUTO_FREE char *spelling = option_spelling(option);
        printf("  %s %-*s %s\n", spelling, (int)(28 - min_u64(strlen(spelling), 28)),
               option->value ? option->value : "", option->help);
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
    DotnetSettings dotnet = {0};
    OptionParser parser = {syntax->options, values, 0, &writer, syntax->reads_dotnet ? dotnet_options : NULL},
                 dotnet_parser = {dotnet_options, &dotnet, 0, &writer, NULL};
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
            syntax_print_help(syntax);
            return NULL;
        } else if ((taken = option_parse(syntax->reads_dotnet && is_dotnet_option(*words) ? &dotnet_parser : &parser,
                                         words)) == 0) {
            return usage_error(syntax, reason);
        }
    }
    arguments->operands[arguments->operand_count] = NULL;
    arguments->given = parser.given;
    if (syntax->has_no_operands && arguments->operand_count > 0)
        return usage_error(syntax, "it takes no operands");
    for (const Option *option = syntax->options; syntax->only_common && option->help; option++) {
        if (!option->common && (parser.given >> (option - syntax->options) & 1)) {
            writer_format(&writer, "--%s is an option of 'inquest run' only", option->name);
            return usage_error(syntax, reason);
        }
    }
    return apply_dotnet_settings(syntax, &dotnet);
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
