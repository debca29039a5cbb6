#include "cli/arguments.h"

#include <errno.h>
#include <stdio.h>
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

static void print_options(const Option *options, bool only_common)
{
    for (const Option *option = options; option->help; option++) {
        if (only_common && !option->common)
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
}

static void print_help(const Syntax *syntax)
{
    printf("usage: inquest %s %s\n\n", syntax->name, syntax->usage);
    print_options(syntax->options, syntax->only_common);
    if (syntax->reads_dotnet)
        print_options(dotnet_options, false);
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
    OptionParser parser = {syntax->options, values, 0, &writer}, dotnet_parser = {dotnet_options, &dotnet, 0, &writer};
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
        } else if ((taken = option_parse(syntax->reads_dotnet && is_dotnet_option(*words) ? &dotnet_parser : &parser,
                                         words)) == 0) {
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
