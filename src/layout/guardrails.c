#include "layout/guardrails.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/escape.h"
#include "base/system.h"
#include "base/text.h"

typedef struct {
    bool abort_at_limit;
    bool abort_always;
    bool delay_reuse;
    bool statistics;
    uint64_t growth;
    uint64_t percent;
    uint64_t request;
    uint64_t fill;
    uint64_t caches;
    uint64_t allocation_frames;
    uint64_t free_frames;
} Letters;

#define LETTER(character, kind, name, field, limit)                                                             \
    {                                                                                                           \
        .letter = (character), .value = (name), .help = "", .type = (kind), .offset = offsetof(Letters, field), \
        .maximum = (limit)                                                                                      \
    }

static const Option letter_table[] = {
    LETTER('a', OPTION_FLAG, NULL, abort_at_limit, 0),
    LETTER('A', OPTION_FLAG, NULL, abort_always, 0),
    LETTER('d', OPTION_FLAG, NULL, delay_reuse, 0),
    LETTER('v', OPTION_FLAG, NULL, statistics, 0),
    LETTER('D', OPTION_SIZE, "BYTES", growth, 4096UL * GIB),
    LETTER('m', OPTION_NUMBER, "PERCENT", percent, 100),
    LETTER('M', OPTION_SIZE, "BYTES", request, 4096UL * GIB),
    LETTER('p', OPTION_NUMBER, "BYTE", fill, UINT8_MAX),
    LETTER('s', OPTION_NUMBER, "N", caches, INT32_MAX),
    LETTER('t', OPTION_NUMBER, "N", allocation_frames, MAX_FRAMES - 1),
    LETTER('T', OPTION_NUMBER, "N", free_frames, MAX_FRAMES - 1),
    {0},
};

/* The file as it was saved, and then the letters while they are parsed. */
static char scratch[MAX_GUARDRAILS_BYTES];

/* Makes one line of it, without comments. */
static void flatten(char *text)
{
    size_t length = 0;
    bool comment = false;
    for (const char *at = text; *at; at++) {
        bool space = *at == ' ' || (*at >= '\t' && *at <= '\r');
        comment = *at == '#' || (comment && *at != '\n' && *at != '\r');
        if (!comment && (!space || (length > 0 && text[length - 1] != ' ')))
            text[length++] = (char)(space ? ' ' : *at);
    }
    text[length - (length > 0 && text[length - 1] == ' ')] = '\0';
}

static bool read_file(Options *options, char storage[MAX_GUARDRAILS_BYTES], Writer *error)
{
    struct stat status = {0};
    if (SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, GUARDRAILS_FILE, &status, 0) < 0 || !S_ISREG(status.st_mode))
        return true;
    long size = status.st_size < MAX_GUARDRAILS_BYTES ? system_read_file(GUARDRAILS_FILE, scratch, MAX_GUARDRAILS_BYTES)
                                                      : -EFBIG;
    Writer decoded = writer_over(storage, MAX_GUARDRAILS_BYTES);
    if (size < 0 || !writer_saved_text(&decoded, scratch, (size_t)size) || decoded.overflowed) {
        writer_text(error, size == -EFBIG || decoded.overflowed ? "it is longer than 4K"
                           : size < 0                           ? strerrordesc_np((int)-size)
                                                                : "it is not plain text");
        return false;
    }
    mend_no_break_spaces(storage);
    flatten(storage);
    if (!storage[0]) /* an option cannot be empty */
        storage[0] = ' ', storage[1] = '\0';
    options->guardrails = storage;
    return true;
}

static Options options_for(const Letters *letters)
{
    Options options = options_default();
    options.guard = GUARD_ALL;
    options.die_by_signal = true;
    options.on_oom = letters->abort_always ? OOM_ABORT : letters->abort_at_limit ? OOM_ABORT_AT_LIMIT : OOM_NULL;
    options.quarantine = letters->delay_reuse ? options.quarantine : 0;
    options.stats = letters->statistics;
    options.snapshot_growth = letters->growth;
    options.max_heap = letters->percent ? letters->percent | PERCENTAGE : 0;
    options.fill = letters->fill;
    options.frames = max_u64(options.frames, 1 + max_u64(letters->allocation_frames, letters->free_frames));
    return options;
}

bool guardrails_apply(Options *options, char storage[MAX_GUARDRAILS_BYTES], Writer *error)
{
    writer_text(error, options->guardrails ? "--guardrails: " : GUARDRAILS_FILE ": ");
    if (!options->guardrails && !read_file(options, storage, error))
        return false;
    if (!options->guardrails || text_equal(options->guardrails, "off"))
        return true;

    Writer copy = WRITER_OVER(scratch);
    writer_text(&copy, options->guardrails);
    Letters letters = {.fill = NO_FILL};
    if (!option_parse_line(&(OptionParser){letter_table, &letters, 0, error, NULL}, scratch))
        return false;
    Options beneath = options_for(&letters);
    for (const Option *option = option_table; option->help; option++)
        if (option->type < OPTION_TEXT && !options_has(options, option))
            memcpy((char *)options + option->offset, (char *)&beneath + option->offset, option_size(option));
    options->letters.active = true;
    options->letters.fatal_request = letters.request;
    options->letters.allocation_frames = letters.allocation_frames;
    options->letters.free_frames = letters.free_frames;
    return true;
}

void guardrails_echo(Writer *writer, const Options *options)
{
    writer_text(writer, "GuardRails arguments: ");
    writer_text(writer, text_equal(options->guardrails, " ") ? "(none)" : options->guardrails);
}
