/* One text as a file of --config, as GuardRails' letters, as INQUEST_OPTIONS, as the channel's address, and as
 * triggers, one to a line. */
#include "fuzz.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "dump/triggers.h"
#include "layout/channel.h"
#include "layout/config.h"
#include "layout/guardrails.h"

static char message[KIB];

static void read_config(const uint8_t *data, size_t size)
{
    static char storage[MAX_CONFIG_BYTES];
    int fd = fuzz_file(data, size);
    AUTO_FREE char *path = format_text("/proc/self/fd/%d", fd);
    Options options = options_default();
    options.config = path;
    Writer error = WRITER_OVER(message);
    if (config_load(&options, true, &error))
        config_apply(&options, "/bin/bugs", "sh", storage);
    else if (!*message)
        __builtin_trap();
    close(fd);
}

static void read_letters(const char *text)
{
    static char storage[MAX_GUARDRAILS_BYTES];
    Options options = options_default();
    options.guardrails = text;
    Writer error = WRITER_OVER(message);
    guardrails_apply(&options, storage, &error);
}

/* What the launcher accepts, it must be able to hand to the agent. */
static void read_options(const char *text)
{
    static char line[64 * KIB];
    AUTO_FREE char *copy = copy_text(text);
    Options options = options_default(), again = options;
    Writer error = WRITER_OVER(message), writer = WRITER_OVER(line);
    if (!options_parse_line(&options, copy, true, &error))
        return;
    options_write_line(&options, &writer);
    if (!writer.overflowed && !options_parse_line(&again, line, true, &error))
        __builtin_trap();
}

static void read_triggers(char *text)
{
    OptionList list = {0};
    for (char *rest, *line = strtok_r(text, "\n", &rest); line && list.count < MAX_LIST_ITEMS;
         line = strtok_r(NULL, "\n", &rest))
        list.items[list.count++] = line;
    Writer error = WRITER_OVER(message);
    triggers_parse(&list, &(Triggers){0}, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = copy_text_prefix((const char *)data, size);
    read_config(data, size);
    read_letters(text);
    read_options(text);
    channel_address_parse(text, &(ChannelAddress){0});
    read_triggers(text);
    return 0;
}
