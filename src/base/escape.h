/* Keeps text from a target (names, paths, source lines) mere text wherever it is written. Async-signal-safe. */
#pragma once

#include "base/writer.h"

/* Decodes the character at `text` and its length. An invalid byte gives -1, and a length of 1. */
int32_t utf8_decode(const char *text, size_t *length);

/* Returns the length, at most 4. */
size_t utf8_encode(uint32_t code, char *out);

/* A small file as people save it, as UTF-8 without a byte-order mark; lines.h reads large ones. False for a NUL. */
bool writer_saved_text(Writer *writer, const char *bytes, size_t size);

#define NO_BREAK_SPACE "\xc2\xa0"

/* Text that has been through a web page or mail has them for its blanks. They become spaces again, in place, except
 * within a path in text that has ordinary spaces or quotes too. */
void mend_no_break_spaces(char *text);

/* For a terminal or log: control characters, direction overrides and invalid UTF-8 become \xNN. */
void escape_terminal(Writer *writer, const char *text);

/* Valid UTF-8: each invalid byte becomes U+FFFD. */
void escape_invalid_utf8(Writer *writer, const char *text);

/* A quoted JSON string that loses nothing: an invalid byte B is written as the private-use character U+EF00 + B. */
void escape_json(Writer *writer, const char *text);

/* Turns the private-use characters of escape_json back into bytes, in place, in a string that has been parsed. */
void unescape_json_bytes(char *text);

/* One word for a POSIX shell, quoted only if it must be. */
void escape_shell(Writer *writer, const char *text);
