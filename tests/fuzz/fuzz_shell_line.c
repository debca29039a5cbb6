/* Scripts of the shell, as far as finding each line's redirection, command, options and completions. */
#include "fuzz.h"

#include <string.h>

#include "cli/shell/line.h"
#include "cli/shell/table.h"

static void parse_line(char *line)
{
    size_t known;
    TextList choices = shell_completions(line, &known);
    text_list_deinit(&choices);
    shell_cut_redirection(line);
    AUTO_FREE void *storage = NULL;
    uint64_t values[KIB] = {0}; /* room for the options of any command */
    Request request, rest;
    Error *error = shell_parse(line, &request, &storage);
    if (!error && !(error = request_parse(&request, values, 0, SIZE_MAX, &rest)) && rest.count > 0)
        error = request_number(&request, rest.words[rest.count - 1], values);
    error_destroy(error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *script = copy_text_prefix((const char *)data, size);
    for (char *rest = script, *piece; (piece = strsep(&rest, "\n"));) {
        AUTO_FREE char *line = copy_text(piece); /* so that ASan sees a read past its end */
        parse_line(line);
    }
    return 0;
}
