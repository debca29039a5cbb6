#include "launch/prepare.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"
#include "layout/environment.h"
#include "symbols/elf/file.h"

Error *find_companion(const char *name, const char *what, char **path)
{
    AUTO_FREE char *command = realpath("/proc/self/exe", NULL);
    if (!command)
        return error_create(errno, "cannot find %s without /proc/self/exe", what);
    int folder = (int)(path_basename(command) - command);
    AUTO_FREE char *built = format_text("%.*s%s", folder, command, name);
    AUTO_FREE char *installed = format_text("%.*s" AGENT_FROM_BIN "/%s", folder, command, name);
    if (!(*path = realpath(built, NULL)) && !(*path = realpath(installed, NULL)))
        return error_create(0, "cannot find %s at %s or %s; build or install inquest again", what, built, installed);
    return NULL;
}

static Error *find_agent(const char *name, char **agent)
{
    Error *error = find_companion(name, "the agent", agent);
    if (error || !*agent)
        return error;
    if (strpbrk(*agent, ":;"))
        return error_create(0, "the loader cannot preload %s, as its path has a colon or semicolon; move inquest",
                            *agent);
    return NULL;
}

/* The agent needs --log and --out only if it outlives us, and may be in another directory by then. */
static char *absolute(const char *path)
{
    char buffer[2 * PATH_MAX];
    Writer writer = WRITER_OVER(buffer);
    if (path)
        system_absolute_path(&writer, path);
    return path ? copy_text(buffer) : NULL;
}

Error *prepare_environment(const Options *options, const char *channel, Obstacle obstacle, char ***environment)
{
    AUTO_FREE char *agent = NULL, *log = absolute(options->log), *out = absolute(options->out);
    Error *error = find_agent(options->crash_only ? CRASH_AGENT_FILE_NAME : AGENT_FILE_NAME, &agent);
    if (error)
        return error;
    Options for_agent = *options;
    if (options->json || options->sarif || options->gen_suppressions || options->suppressions.count > 0)
        for_agent.leak_limit = 0;
    for_agent.log = log;
    for_agent.out = out;
    AUTO_FREE char *line = allocate(MAX_OPTIONS_BYTES, 1);
    Writer writer = writer_over(line, MAX_OPTIONS_BYTES);
    options_write_line(&for_agent, &writer);
    writer_text(&writer, options->config_text ? " --leak-limit=0"
                                              : ""); /* so that each can be judged by its program's options */
    if (writer.overflowed)
        return error_create(0, "the options are longer than 32K");

    Preload preload = {obstacle_repels_agent(obstacle) ? NULL : agent, line, channel};
    size_t size = environment_size(environ, &preload);
    *environment = environment_build(environ, &preload, allocate(size, 1), size);
    return NULL;
}

bool has_private_allocator(const char *path)
{
    /* How their own messages begin. */
    static const char *const marks[] = {"<jemalloc>: ", "mimalloc: error: ", "tcmalloc: large alloc"};
    CLEANUP(elf_file_close) ElfFile file;
    Elf_Scn *section = elf_file_open(&file, path) ? elf_file_section(&file, ".rodata") : NULL;
    const Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    if (!data || !data->d_buf || memmem(data->d_buf, data->d_size, CHANNEL_VARIABLE, sizeof CHANNEL_VARIABLE))
        return false; /* inquest itself has the marks, just above */
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (memmem(data->d_buf, data->d_size, marks[i], strlen(marks[i])))
            return true;
    return false;
}
