/* inquest completion */
#include "cli/commands.h"

#include <string.h>

#include "base/text.h"
#include "cli/files.h"

static const Option options[] = {{0}};

static const Syntax syntax = {.name = "completion",
                              .usage =
                                  "bash | zsh\n\nPrints the script that completes inquest's commands and options in "
                                  "that shell. 'make install' installs both.",
                              .epilogue = USUAL_STATUSES,
                              .options = options};

static bool has_choices(const Option *option)
{
    return option->value && (option->type == OPTION_CHOICE || option->type == OPTION_SET);
}

static bool takes_path(const Option *option)
{
    return option->value && (strstr(option->value, "FILE") || text_equal(option->value, "DIR") ||
                             text_equal(option->value, "PATH") || text_equal(option->value, "BINARY"));
}

static void put_choices(const Option *option)
{
    for (const char *at = option->value; *at; at++)
        putchar(*at == '|' ? ' ' : *at);
    fputs(option->type == OPTION_SET ? " all" : "", stdout);
}

static void put_bash_value(const Syntax *of, const Option *option)
{
    fputs("    ", stdout);
    if (option->name)
        printf("%s,--%s%s", of->name, option->name, option->letter ? " | " : "");
    if (option->letter)
        printf("%s,-%c", of->name, option->letter);
    fputs(") ", stdout);
    if (has_choices(option)) {
        fputs("offered='", stdout);
        put_choices(option);
        fputs("' ", stdout);
    } else {
        fputs(takes_path(option) ? "return " : "compopt +o default 2>/dev/null; return ", stdout);
    }
    puts(";;");
}

/* Where nothing is offered, bash completes file names. It splits "--guard=a" into three words. */
static void write_bash(void)
{
    puts("# Made by 'inquest completion bash'.\n"
         "_inquest() {\n"
         "    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} offered='' i\n"
         "    COMPREPLY=()\n"
         "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
         "        [[ ${COMP_WORDS[i]} == -- ]] || continue\n"
         "        ((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- \"$word\")\n"
         "        return\n"
         "    done\n"
         "    [[ $word != = ]] || word=''\n"
         "    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}\n"
         "    local command=${COMP_WORDS[1]}\n"
         "    ((COMP_CWORD > 1)) || command=help\n"
         "    case $command,$before in");
    fputs("    help,*) offered='", stdout);
    for (const Command *const *command = commands; *command; command++)
        printf("%s ", (*command)->syntax->name);
    puts("help --help --version' ;;");
    for (const Command *const *command = commands; *command; command++) {
        const Syntax *of = (*command)->syntax;
        EACH_OPTION (option, of)
            if (option->type != OPTION_FLAG)
                put_bash_value(of, option);
        printf("    %s,*) [[ $word != -* ]] || offered='", of->name);
        EACH_OPTION (option, of)
            if (option->name)
                printf("--%s ", option->name);
        puts("--help' ;;");
    }
    puts("    esac\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$offered\" -- \"$word\")\n"
         "}\n"
         "complete -o default -F _inquest inquest");
}

/* Within single quotes, in a specification of _arguments or _describe. */
static void put_zsh_text(const char *text)
{
    for (; *text; text++) {
        fputs(*text == '\'' ? "'\\'" : strchr("[]:\\", *text) ? "\\" : "", stdout);
        putchar(*text);
    }
}

static void put_zsh_option(const Option *option, bool by_letter)
{
    printf(" \\\n            '%s", option->type == OPTION_LIST || option->type == OPTION_SET ? "*" : "");
    if (by_letter)
        printf("-%c%s[", option->letter, option->value ? "+" : "");
    else
        printf("--%s%s[", option->name, option->value ? "=" : "");
    put_zsh_text(option->help);
    putchar(']');
    if (option->value) {
        putchar(':');
        put_zsh_text(option->value);
        fputs(has_choices(option) ? ":(" : takes_path(option) ? ":_files" : ": ", stdout);
    }
    if (has_choices(option)) {
        put_choices(option);
        putchar(')');
    }
    putchar('\'');
}

static void write_zsh(void)
{
    puts("#compdef inquest\n# Made by 'inquest completion zsh'.\nlocal -a names=(");
    for (const Command *const *command = commands; *command; command++) {
        printf("    '%s:", (*command)->syntax->name);
        put_zsh_text((*command)->summary);
        puts("'");
    }
    puts(")\n"
         "if ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
         "    _describe command names\n"
         "    return\n"
         "fi\n"
         "shift words\n"
         "((CURRENT--))\n"
         "case $words[1] in");
    for (const Command *const *command = commands; *command; command++) {
        const Syntax *of = (*command)->syntax;
        printf("    %s)\n        _arguments -S '--help[list the options]'", of->name);
        EACH_OPTION (option, of) {
            if (option->name)
                put_zsh_option(option, false);
            if (option->letter)
                put_zsh_option(option, true);
        }
        printf(" \\\n            '%s' ;;\n", of->runs_program ? "*::program:_normal" : "*:file:_files");
    }
    puts("esac");
}

static int command_completion(char **words)
{
    Arguments arguments;
    Error *error = arguments_parse(&syntax, words, NULL, &arguments);
    if (arguments.helped || error)
        return cli_conclude(error, STATUS_BAD_USAGE);
    const char *shell = arguments.operand_count == 1 ? arguments.operands[0] : "";
    if (text_equal(shell, "bash"))
        write_bash();
    else if (text_equal(shell, "zsh"))
        write_zsh();
    else
        return cli_conclude(usage_error(&syntax, "give bash or zsh"), STATUS_BAD_USAGE);
    return cli_conclude(finish_stream(stdout, "standard output"), STATUS_FAILED);
}

const Command completion_command = {&syntax, "print the completion script for bash or zsh", command_completion};
