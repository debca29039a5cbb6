#include "base/lines.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/memory.h"
#include "base/text.h"

enum { CHUNK_BYTES = 64 * KIB, END = -1, REPLACEMENT_CHARACTER = 0xfffd };

typedef enum { ENCODING_UNKNOWN, ENCODING_BYTES, ENCODING_UTF16_LE, ENCODING_UTF16_BE } Encoding;

struct LineReader {
    int fd;
    const char *name;
    int error;
    bool ended;
    Encoding encoding;
    uint64_t consumed;
    size_t number;
    bool within_line;
    size_t at;
    size_t size;
    uint8_t chunk[CHUNK_BYTES];
    char line[MAX_LINE_BYTES + 8];
};

LineReader *line_reader_adopt(int fd, const char *name)
{
    LineReader *reader = NEW(LineReader);
    reader->fd = fd;
    reader->name = name;
    return reader;
}

Error *line_reader_open(const char *path, LineReader **reader)
{
    bool standard = text_equal(path, "-");
    int fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    *reader = fd < 0 ? NULL : line_reader_adopt(fd, standard ? "standard input" : path);
    return *reader ? NULL : error_create(errno, "cannot read %s", path);
}

void line_reader_close(LineReader **reader)
{
    if (*reader)
        close((*reader)->fd);
    free(*reader);
}

/* Whether `wanted` bytes are at hand. */
static bool fill(LineReader *reader, size_t wanted)
{
    while (reader->size - reader->at < wanted && !reader->ended) {
        memmove(reader->chunk, reader->chunk + reader->at, reader->size - reader->at);
        reader->size -= reader->at;
        reader->at = 0;
        ssize_t size = read(reader->fd, reader->chunk + reader->size, CHUNK_BYTES - reader->size);
        reader->error = size < 0 && errno != EINTR ? errno : 0;
        reader->ended = size == 0 || reader->error;
        reader->size += size > 0 ? (size_t)size : 0;
        reader->consumed += size > 0 ? (size_t)size : 0;
    }
    return reader->size - reader->at >= wanted;
}

/* Without a mark, UTF-16 shows in every other byte being zero. */
static void detect_encoding(LineReader *reader)
{
    const uint8_t *start = reader->chunk;
    reader->encoding = ENCODING_BYTES;
    if (!fill(reader, 1) || start[0] == '\n' || !fill(reader, 2))
        return;
    if (start[0] == 0xef && fill(reader, 3) && start[1] == 0xbb && start[2] == 0xbf) {
        reader->at = 3;
    } else if ((start[0] == 0xff && start[1] == 0xfe) || (start[0] == 0xfe && start[1] == 0xff)) {
        reader->encoding = start[0] == 0xff ? ENCODING_UTF16_LE : ENCODING_UTF16_BE;
        reader->at = 2;
    } else if (!start[0] != !start[1] && fill(reader, 4) && !start[2] == !start[0] && !start[3] == !start[1]) {
        reader->encoding = start[0] ? ENCODING_UTF16_LE : ENCODING_UTF16_BE;
    }
}

static size_t unit_bytes(const LineReader *reader)
{
    return reader->encoding == ENCODING_BYTES ? 1 : 2;
}

static int peek_unit(LineReader *reader)
{
    if (!fill(reader, unit_bytes(reader)))
        return END;
    const uint8_t *at = reader->chunk + reader->at;
    return reader->encoding == ENCODING_BYTES      ? at[0]
           : reader->encoding == ENCODING_UTF16_LE ? at[0] | at[1] << 8
                                                   : at[0] << 8 | at[1];
}

/* Appends the character that begins with this UTF-16 unit, which has been taken. */
static size_t append_utf16(LineReader *reader, uint32_t code, char *out)
{
    int low = code >> 10 == 0xd800 >> 10 ? peek_unit(reader) : END;
    if (low != END && low >> 10 == 0xdc00 >> 10) {
        code = 0x10000 + ((code & 0x3ff) << 10) + ((uint32_t)low & 0x3ff);
        reader->at += 2;
    } else if (code >> 11 == 0xd800 >> 11) {
        code = REPLACEMENT_CHARACTER;
    }
    return utf8_encode(code, out);
}

/* Appends the bytes at hand, up to a line's end. */
static size_t append_run(LineReader *reader, char *out, size_t room)
{
    const uint8_t *start = reader->chunk + reader->at;
    size_t length = min_u64(reader->size - reader->at, room);
    for (const char *ending = "\n\r"; *ending; ending++) {
        const uint8_t *found = memchr(start, *ending, length);
        length = found ? (size_t)(found - start) : length;
    }
    memcpy(out, start, length);
    reader->at += length;
    return length;
}

bool line_reader_next(LineReader *reader, Line *line)
{
    if (reader->encoding == ENCODING_UNKNOWN)
        detect_encoding(reader);
    reader->number += !reader->within_line;
    *line = (Line){.text = reader->line, .ending = "", .number = reader->number};
    int unit;
    while ((unit = peek_unit(reader)) != END && unit != '\n' && unit != '\r' && line->length < MAX_LINE_BYTES) {
        if (reader->encoding == ENCODING_BYTES) {
            line->length += append_run(reader, line->text + line->length, MAX_LINE_BYTES - line->length);
        } else {
            reader->at += 2;
            line->length += append_utf16(reader, (uint32_t)unit, line->text + line->length);
        }
    }
    line->text[line->length] = '\0';
    reader->within_line = unit != '\n' && unit != '\r';
    if (reader->within_line)
        return line->length > 0;
    reader->at += unit_bytes(reader);
    bool pair = unit == '\r' && peek_unit(reader) == '\n';
    reader->at += pair ? unit_bytes(reader) : 0;
    line->ending = pair ? "\r\n" : unit == '\r' ? "\r" : "\n";
    return true;
}

bool line_reader_is_drained(const LineReader *reader)
{
    return !reader->ended && !memchr(reader->chunk + reader->at, '\n', reader->size - reader->at);
}

Error *line_reader_error(const LineReader *reader)
{
    return reader->error ? error_create(reader->error, "cannot read %s", reader->name) : NULL;
}

const char *line_reader_name(const LineReader *reader)
{
    return reader->name;
}

uint64_t line_reader_consumed(const LineReader *reader)
{
    return reader->consumed;
}

char *trim(char *text)
{
    text += text_after(text, "\xef\xbb\xbf") ? 3 : 0;
    while (isspace((unsigned char)*text))
        text++;
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}
