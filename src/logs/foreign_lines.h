/* The native frames that others write. A parser that fails may leave `item` half filled. */
#pragma once

#include "logs/item.h"

/* #0 0x55d0 in FUNCTION (PATH+0x1234) (BuildId: ID) */
bool parse_sanitizer_frame(const char *at, LogItem *item);

/* #00 pc 001234  PATH (FUNCTION+12) (BuildId: ID) */
bool parse_tombstone_frame(const char *at, LogItem *item);

/* segfault at 0 ip 55d0 sp 7ffc error 6 in NAME[OFFSET,START+SIZE], and the lines that begin with "traps:" */
bool parse_kernel_fault(const char *at, LogItem *item);

/* PATH(FUNCTION+0x1a) [0x55d0]. Only its end tells this one, so it takes the whole line and finds the prefix too. */
bool parse_backtrace_frame(const char *line, LogItem *item);
