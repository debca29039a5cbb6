/* inquest manual */
#include "cli/commands.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "cli/files.h"
#include "cli/shell/table.h"

static const Option options[] = {{0}};

static const Syntax syntax = {
    .name = "manual",
    .usage = "DIR\n\nWrites a manual page for each command into DIR. 'make install' installs them.",
    .epilogue = USUAL_STATUSES,
    .options = options};

/* Each line of it is a line of text to roff, whatever it begins with. */
static void put(FILE *page, const char *text)
{
    fputs("\\&", page);
    for (; *text; text++) {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                             : *text == '~'  ? "\\(ti"
                             : *text == '^'  ? "\\(ha"
                             : *text == '\n' ? "\n\\&"
                                             : NULL;
        fputs(escape ? escape : (char[]){*text, 0}, page);
    }
}

static void put_section(FILE *page, const char *title, const char *text)
{
    fprintf(page, ".SH \"%s\"\n", title);
    put(page, text);
    fputc('\n', page);
}

static void put_item(FILE *page, const char *term, const char *value, const char *meaning)
{
    fputs(".TP\n\\fB", page);
    put(page, term);
    fputs("\\fR \\fI", page);
    put(page, value ? value : "");
    fputs("\\fR\n", page);
    put(page, meaning);
    fputc('\n', page);
}

static void put_head(FILE *page, const char *name, const char *summary)
{
    fputs(".TH ", page);
    for (const char *letter = name; *letter; letter++)
        fputc(toupper((unsigned char)*letter), page);
    fprintf(page, " 1 \"\" \"inquest " INQUEST_VERSION "\"\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n", name, summary);
}

static void put_shell_command(void *page, const char *group, const ShellCommand *command)
{
    if (group)
        fprintf(page, ".SS \"\\&%s\"\n", group);
    AUTO_FREE char *name = copy_text_prefix(command->names, strcspn(command->names, " ")),
                   *meaning = format_text("%s; for example: %s", command->summary, command->example);
    put_item(page, name, command->usage, meaning);
}

static void write_command(FILE *page, const char *name, const Command *command)
{
    const Syntax *of = command->syntax;
    const char *description = strstr(of->usage, "\n\n");
    AUTO_FREE char *synopsis = format_text("inquest %s %.*s", of->name, (int)(description - of->usage), of->usage);
    put_head(page, name, command->summary);
    fputs(".SH SYNOPSIS\n", page);
    for (char *rest, *form = strtok_r(synopsis, "\n", &rest); form; form = strtok_r(NULL, "\n", &rest)) {
        put(page, form + strspn(form, " "));
        fputs("\n.br\n", page);
    }
    put_section(page, "DESCRIPTION", description + 2);
    fputs(syntax_next_option(of, NULL) ? ".SH OPTIONS\n" : "", page);
    EACH_OPTION (option, of) {
        AUTO_FREE char *spelling = option_spelling(option);
        put_item(page, spelling, option->value, option->help);
    }
    if (command == &inspect_command) {
        fputs(".SH COMMANDS\n", page);
        shell_each_command(put_shell_command, page);
    }
    const char *statuses = text_after(of->epilogue, "Exit status: ");
    put_section(page, statuses ? "EXIT STATUS" : "NOTES", statuses ? statuses : of->epilogue);
    fputs(".SH \"SEE ALSO\"\n.BR inquest (1)\n", page);
}

static void write_overview(FILE *page)
{
    put_head(page, "inquest", INQUEST_PURPOSE);
    put_section(page, "SYNOPSIS", "inquest COMMAND [OPTION]...");
    put_section(page, "DESCRIPTION",
                "inquest works on a program as it is deployed, native or .NET, with no rebuild.\n"
                "Each command has a page of its own, such as inquest-run(1).\n"
                "The whole manual is installed in share/doc/inquest, beginning with README.md.");
    fputs(".SH COMMANDS\n", page);
    for (const Command *const *command = commands; *command; command++)
        put_item(page, (*command)->syntax->name, NULL, (*command)->summary);
}

/* Without a command it is the overview. */
static Error *write_page(const char *folder, const Command *command)
{
    AUTO_FREE char *name = command ? format_text("inquest-%s", command->syntax->name) : copy_text("inquest"),
                   *path = format_text("%s/%s.1", folder, name);
    CLEANUP(result_close) Result page;
    Error *error = result_open(&page, path, false);
    if (error)
        return error;
    if (command)
        write_command(page.stream, name, command);
    else
        write_overview(page.stream);
    return result_commit(&page);
}

static int command_manual(char **words)
{
    Arguments arguments;
    Error *error = arguments_parse(&syntax, words, NULL, &arguments);
    if (!error && !arguments.helped && arguments.operand_count != 1)
        error = usage_error(&syntax, "give one folder");
    if (arguments.helped || error)
        return cli_conclude(error, STATUS_BAD_USAGE);
    const char *folder = arguments.operands[0];
    error = make_folder(folder);
    for (const Command *const *command = commands; *command && !error; command++)
        error = write_page(folder, *command);
    return cli_conclude(error ? error : write_page(folder, NULL), STATUS_FAILED);
}

const Command manual_command = {&syntax, "write the manual pages", command_manual};
