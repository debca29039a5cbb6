#include "logs/desk.h"

#include <string.h>

#include "report/text_parts.h"

LogLine *desk_say(Desk *desk, TextList *notes, const LogLine *model, size_t prefix)
{
    while (prefix > 0 && strchr(" \t", model->message[prefix - 1]))
        prefix--;
    LogLine *line = NULL;
    VECTOR_EACH (note, notes) {
        if (desk->summary)
            text_list_add_once(&desk->summary->notes, copy_text(*note));
        size_t said = desk->said.count;
        text_list_add_once(&desk->said, copy_escaped(*note));
        if (desk->said.count > said) {
            AUTO_FREE char *text = format_text("%sinquest: note: %s", prefix ? " " : "", *note);
            line = line ? line : log_line_copy(model);
            log_line_add(line, prefix, text);
        }
    }
    text_list_deinit(notes);
    *notes = (TextList){0};
    return line;
}

void desk_fail(Desk *desk, Error *error)
{
    desk->failed = true;
    if (desk->complain)
        desk->complain(error->message);
    if (desk->summary) {
        text_list_add_once(&desk->summary->notes, copy_text(error->message));
        *VECTOR_ADD(&desk->summary->failures) = copy_text(error->message);
    }
    error_destroy(error);
}
