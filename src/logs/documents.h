/* Gathers the lines of JSON reports, ours and .NET's, and puts text in their place. Other JSON passes through. */
#pragma once

#include "logs/desk.h"

typedef VECTOR(struct Document *) Documents;

/* Takes over the line if it starts or continues a document. `item` is what the line says by itself. `is_piece` means
 * that it is the rest of a very long line. `rest` is a new line with what followed a report on this one, or NULL. */
bool documents_take(Desk *desk, Documents *documents, LogLine *line, const LogItem *item, bool is_piece,
                    LogLine **rest);

/* Gives up those whose next line is overdue. A report that is cut short is an error. */
void documents_expire(Desk *desk, Documents *documents);

/* Gives up all, and leaves `documents` empty. */
void documents_finish(Desk *desk, Documents *documents);
