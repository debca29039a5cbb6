#include "layout/environment.h"

#include <string.h>

#include "base/text.h"
#include "base/writer.h"

#define PRELOAD_VARIABLE "LD_PRELOAD"
#define LIBRARY_PATH_VARIABLE "LD_LIBRARY_PATH"

enum { ADDED_VARIABLES = 4, ROOM_FOR_NAMES = 128 };

static const char *value_of(const char *entry, const char *name)
{
    const char *rest = text_after(entry, name);
    return rest && *rest == '=' ? rest + 1 : NULL;
}

const char *environment_get(char *const *environment, const char *name)
{
    const char *value = NULL;
    for (; !value && environment && *environment; environment++)
        value = value_of(*environment, name);
    return value;
}

static size_t pointer_bytes(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return (count + ADDED_VARIABLES + 1) * sizeof(char *);
}

static size_t length_of(const char *text)
{
    return text ? strlen(text) : 0;
}

size_t environment_size(char *const *environment, const Preload *preload)
{
    return pointer_bytes(environment) + ROOM_FOR_NAMES + length_of(preload->agent) + length_of(preload->options) +
           length_of(preload->channel) + length_of(environment_get(environment, PRELOAD_VARIABLE)) +
           length_of(environment_get(environment, LIBRARY_PATH_VARIABLE));
}

/* Begins a variable after the one before it. */
static char *begin_variable(Writer *strings, const char *name)
{
    writer_char(strings, '\0');
    char *entry = strings->data + strings->length;
    writer_format(strings, "%s=", name);
    return entry;
}

static bool names_file(const char *item, size_t length, const char *file)
{
    size_t name = strlen(file);
    return length >= name && text_after(item + length - name, file) &&
           (length == name || item[length - name - 1] == '/');
}

static bool names_agent(const char *item, size_t length)
{
    return names_file(item, length, AGENT_FILE_NAME) || names_file(item, length, CRASH_AGENT_FILE_NAME);
}

bool environment_preloads_agent(char *const *environment)
{
    const char *list = environment_get(environment, PRELOAD_VARIABLE);
    return list && names_agent(list, strcspn(list, ": "));
}

/* The agent comes first, so that its malloc is the one that programs find. */
static void write_preloads(Writer *strings, const char *agent, const char *others)
{
    size_t start = strings->length;
    writer_text(strings, agent ? agent : "");
    while (others && *others) {
        size_t length = strcspn(others, ": ");
        if (length > 0 && !names_agent(others, length)) {
            writer_text(strings, strings->length > start ? ":" : "");
            writer_bytes(strings, others, length);
        }
        others += length + (others[length] != '\0');
    }
}

static void write_library_path(Writer *strings, const char *agent, const char *others)
{
    size_t length = (size_t)(path_basename(agent) - agent) - 1;
    bool listed = others && strncmp(others, agent, length) == 0 && (!others[length] || others[length] == ':');
    if (!listed)
        writer_bytes(strings, agent, length);
    if (others && *others)
        writer_format(strings, "%s%s", listed ? "" : ":", others);
}

char **environment_build(char *const *environment, const Preload *preload, void *storage, size_t size)
{
    /* The loader splits LD_PRELOAD at spaces, but not LD_LIBRARY_PATH. */
    bool by_search = preload->agent && strchr(preload->agent, ' ');
    char **entries = storage, **out = entries;
    for (char *const *entry = environment; entry && *entry; entry++) {
        bool replaced = value_of(*entry, PRELOAD_VARIABLE) || (by_search && value_of(*entry, LIBRARY_PATH_VARIABLE)) ||
                        (preload->options && value_of(*entry, OPTIONS_VARIABLE)) ||
                        (preload->channel && value_of(*entry, CHANNEL_VARIABLE));
        if (!replaced)
            *out++ = *entry;
    }

    size_t used = pointer_bytes(environment);
    Writer strings = writer_over((char *)storage + used, size - used);
    *out++ = begin_variable(&strings, PRELOAD_VARIABLE);
    write_preloads(&strings, by_search ? path_basename(preload->agent) : preload->agent,
                   environment_get(environment, PRELOAD_VARIABLE));
    if (by_search) {
        *out++ = begin_variable(&strings, LIBRARY_PATH_VARIABLE);
        write_library_path(&strings, preload->agent, environment_get(environment, LIBRARY_PATH_VARIABLE));
    }
    if (preload->options) {
        *out++ = begin_variable(&strings, OPTIONS_VARIABLE);
        writer_text(&strings, preload->options);
    }
    if (preload->channel) {
        *out++ = begin_variable(&strings, CHANNEL_VARIABLE);
        writer_text(&strings, preload->channel);
    }
    *out = NULL;
    return entries;
}
