#include "cli/shell/input.h"

#include <errno.h>
#include <histedit.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/lines.h"
#include "base/text.h"
#include "cli/shell/table.h"

enum { HISTORY_LINES = 1000 };

struct ShellInput {
    const OptionList *commands;
    size_t taken;
    LineReader *script;
    Error *error;
    EditLine *editor;
    History *history;
    const char *prompt;
    bool has_ended;
    bool has_failed;
};

static char *prompt_of(EditLine *editor)
{
    ShellInput *input;
    el_get(editor, EL_CLIENTDATA, &input);
    return (char *)input->prompt;
}

static unsigned char complete(EditLine *editor, int key)
{
    (void)key;
    const LineInfo *line = el_line(editor);
    AUTO_FREE char *typed = copy_text_prefix(line->buffer, (size_t)(line->cursor - line->buffer));
    size_t known;
    CLEANUP(text_list_deinit) TextList choices = shell_completions(typed, &known);
    if (choices.count == 0)
        return CC_ERROR;
    size_t common = strlen(choices.items[0]);
    VECTOR_EACH (choice, &choices)
        while (strncmp(*choice, choices.items[0], common) != 0)
            common--;
    AUTO_FREE char *rest =
        format_text("%.*s%s", (int)(common - known), choices.items[0] + known, choices.count == 1 ? " " : "");
    if (*rest)
        return el_insertstr(editor, rest) == 0 ? CC_REFRESH : CC_ERROR;
    VECTOR_EACH (choice, &choices)
        printf("%s%s", choice == choices.items ? "\n" : "  ", *choice);
    putchar('\n');
    return CC_REDISPLAY;
}

/* History goes to the disk only if it is asked for. */
static const char *history_file(void)
{
    const char *path = getenv("INQUEST_HISTORY");
    return path && *path ? path : NULL;
}

static void open_editor(ShellInput *input)
{
    setlocale(LC_CTYPE, "");
    input->editor = el_init("inquest", stdin, isatty(STDOUT_FILENO) ? stdout : stderr, stderr);
    input->history = history_init();
    if (!input->editor || !input->history)
        abort();
    history(input->history, &(HistEvent){0}, H_SETSIZE, HISTORY_LINES);
    history(input->history, &(HistEvent){0}, H_SETUNIQUE, 1);
    if (history_file())
        history(input->history, &(HistEvent){0}, H_LOAD, history_file());
    el_set(input->editor, EL_CLIENTDATA, input);
    el_set(input->editor, EL_PROMPT, prompt_of);
    el_set(input->editor, EL_EDITOR, "emacs");
    el_set(input->editor, EL_SIGNAL, 1);
    el_set(input->editor, EL_HIST, history, input->history);
    el_set(input->editor, EL_ADDFN, "complete", "Complete a command or an option", complete);
    el_set(input->editor, EL_BIND, "^I", "complete", NULL);
    el_set(input->editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
}

ShellInput *input_open(const OptionList *commands)
{
    ShellInput *input = NEW(ShellInput);
    input->commands = commands;
    if (commands->count == 0 && isatty(STDIN_FILENO))
        open_editor(input);
    else if (commands->count == 0)
        input->error = line_reader_open("-", &input->script);
    return input;
}

Error *input_close(ShellInput *input)
{
    Error *error = input->error || !input->script ? input->error : line_reader_error(input->script);
    if (input->editor) {
        if (history_file())
            history(input->history, &(HistEvent){0}, H_SAVE, history_file());
        history_end(input->history);
        el_end(input->editor);
    }
    line_reader_close(&input->script);
    free(input);
    return error;
}

bool input_is_terminal(const ShellInput *input)
{
    return input->editor != NULL;
}

/* Ctrl-C gives an empty line. */
static char *next_typed(ShellInput *input)
{
    int count = 0;
    const char *line = el_gets(input->editor, &count);
    bool was_interrupted = count < 0 && errno == EINTR;
    if (!line || count <= 0) {
        fputc('\n', stderr);
        fflush(stderr);
        el_reset(input->editor);
        return was_interrupted ? copy_text("") : NULL;
    }
    char *text = copy_text_prefix(line, strcspn(line, "\n"));
    if (*text)
        history(input->history, &(HistEvent){0}, H_ENTER, text);
    return text;
}

static char *next_of_script(ShellInput *input)
{
    Line line;
    if (!line_reader_next(input->script, &line))
        return NULL;
    if (line.length < MAX_LINE_BYTES / 2)
        return copy_text(line.text);
    input->error =
        error_create(0, "line %zu of the script is longer than %d KB", line.number, MAX_LINE_BYTES / 2 / KIB);
    return NULL;
}

char *input_next(ShellInput *input, const char *prompt)
{
    input->prompt = prompt;
    char *line = input->has_ended                        ? NULL
                 : input->editor                         ? next_typed(input)
                 : input->script                         ? next_of_script(input)
                 : input->taken < input->commands->count ? copy_text(input->commands->items[input->taken++])
                                                         : NULL;
    input->has_ended = !line;
    return line;
}

void input_end(ShellInput *input)
{
    input->has_ended = true;
}

void input_note_failure(ShellInput *input)
{
    input->has_failed = true;
}

bool input_has_failed(const ShellInput *input)
{
    return input->has_failed;
}
