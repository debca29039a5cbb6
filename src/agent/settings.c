#include "agent/settings.h"

#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/checker.h"
#include "agent/modules.h"
#include "base/escape.h"
#include "base/system.h"
#include "layout/config.h"
#include "layout/guardrails.h"
#include "layout/output_file.h"

extern void *__libc_stack_end;

/* Copies of what came from the environment, which a program may overwrite to set its title. */
static char kept[2 * MAX_OPTIONS_BYTES + 5 * PATH_MAX];
static Writer store = {.data = kept, .capacity = sizeof kept};

/* libc has not set `environ` yet when the agent starts. A privileged program that is linked to the agent must not be
 * told by its caller where to write. */
static char **initial_environment(void)
{
    char **argument = (char **)__libc_stack_end + 1;
    while (*argument++)
        continue;
    return getauxval(AT_SECURE) ? NULL : environ ? environ : argument;
}

static char *keep(const char *text, bool as_absolute_path)
{
    if (!text)
        return NULL;
    writer_char(&store, '\0');
    char *copy = store.data + store.length;
    if (as_absolute_path)
        system_absolute_path(&store, text);
    else
        writer_text(&store, text);
    return copy;
}

static void say(const char *source, const char *text)
{
    char buffer[1024];
    Writer message = WRITER_OVER(buffer);
    writer_format(&message, "inquest: %s", source);
    escape_terminal(&message, text);
    writer_truncate(&message, min_u64(message.length, sizeof buffer - 2));
    writer_char(&message, '\n');
    system_write_all(STDERR_FILENO, buffer, message.length);
}

static _Noreturn void refuse(void)
{
    for (;;)
        SYSTEM_CALL(SYS_exit_group, STATUS_OWN_FAILURE);
}

static bool parse(const char *source, const char *text, bool launcher, Options *options)
{
    char reason[256], *line = keep(text, false);
    Writer error = WRITER_OVER(reason);
    *options = options_default();
    bool parsed = !line || (!store.overflowed && options_parse_line(options, line, launcher, &error));
    options->log = keep(options->log, true);
    options->out = keep(options->out, true);
    if (!parsed || store.overflowed)
        say(source, store.overflowed ? "longer than 32K" : reason);
    /* Now, while the program still has its privileges and somebody may be watching. */
    else if (options->out && !launcher && folder_create(options->out) < 0)
        say("cannot create the folder of --out: ", options->out);
    return parsed && !store.overflowed;
}

/* The call fails where there is no Yama, and is not needed there. */
void settings_allow_attach(void)
{
    if (agent.options.allow_attach)
        SYSTEM_CALL(SYS_prctl, PR_SET_PTRACER, PR_SET_PTRACER_ANY);
}

void settings_read(void)
{
    char **environment = initial_environment();
    agent.preload.agent = modules_agent_path();
    agent.preload.channel = keep(environment_get(environment, CHANNEL_VARIABLE), false);
    agent.preload.options = keep(environment_get(environment, OPTIONS_VARIABLE), false);
    if (!parse(OPTIONS_VARIABLE ": ", agent.preload.options, agent.preload.channel != NULL, &agent.options)) {
        if (checker)
            refuse();
        agent.options =
            options_default(); /* a mistake in its options is no reason for a mere reporter to stop a server */
    }
    agent.options.skip &= checker != NULL;
}

static bool configure(bool bare, Writer *error)
{
    static char common[MAX_CONFIG_BYTES], own[MAX_CONFIG_BYTES];
    Options *options = &agent.options;
    if (!config_load(options, !bare, error))
        return false;
    if (!options->config_text)
        return true;
    agent.invoked = keep((const char *)getauxval(AT_EXECFN), false);
    config_apply(options, NULL, NULL, common);
    config_apply(options, modules_program_path(), agent.invoked, own);
    settings_allow_attach();
    return true;
}

void settings_complete_for_heap(void)
{
    static char letters[MAX_GUARDRAILS_BYTES];
    char text[512];
    Writer writer = WRITER_OVER(text);
    /* Under a launcher, the file has been read and echoed there. */
    bool bare = !agent.preload.channel;
    if (!configure(bare, &writer)) {
        say("", text);
        refuse();
    }
    if (agent.options.skip) { /* so that the allocator is the program's own */
        agent.options.production = true;
        return;
    }
    if (!(agent.options.production
              ? options_apply_production(&agent.options, bare, &writer)
              : (!bare && !agent.options.guardrails) || guardrails_apply(&agent.options, letters, &writer))) {
        say("", text);
        refuse();
    }
    if (bare && agent.options.letters.active) {
        writer = WRITER_OVER(text);
        guardrails_echo(&writer, &agent.options);
        say("", text);
    }
}

bool settings_add(const char *line)
{
    static Options added;
    if (!parse("inquest_crash_configure: ", line, false, &added))
        return false;
    for (const Option *option = option_table; option->help; option++) {
        if (!option->common && options_has(&added, option)) {
            say("inquest_crash_configure: this option is not for crash reports: --", option->name);
            return false;
        }
    }
    for (const Option *option = option_table; option->help; option++)
        if (options_has(&added, option) && !options_has(&agent.options, option))
            memcpy((char *)&agent.options + option->offset, (char *)&added + option->offset, option_size(option));
    settings_allow_attach();
    return true;
}
