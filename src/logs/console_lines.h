/* The lines of our console form and of .NET's, which has the same shape: a header, stacks whose frames refer to modules
 * by number, and a table of those. A parser that fails may leave `item` half filled. */
#pragma once

#include "logs/item.h"

bool parse_console_header(const char *at, LogItem *item);
bool parse_console_heading(const char *at, LogItem *item);
bool parse_console_frame(const char *at, LogItem *item);
bool parse_console_table(const char *at, LogItem *item);

/* Lines that would be too common a sight outside a report. */
bool parse_console_detail(const char *at, LogItem *item);
