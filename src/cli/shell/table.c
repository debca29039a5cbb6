#include "cli/shell/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/nearest.h"
#include "base/text.h"

#define GROUPS(X)                                     \
    X("Threads", thread_commands)                     \
    X("Locks", lock_commands)                         \
    X("Variables", value_commands)                    \
    X("Memory", memory_commands)                      \
    X("The heap", heap_commands)                      \
    X("References", reference_commands)               \
    X("Searching", search_commands)                   \
    X("The process", process_commands)                \
    X("Memory by kind", vmstat_commands)              \
    X("Code", listing_commands)                       \
    X("Flow graphs", graph_commands)                  \
    X("Versions of code", version_commands)           \
    X("Code and its state", code_state_commands)      \
    X("Changing", change_commands)                    \
    X("Breakpoints", breakpoint_commands)             \
    X("Running", run_commands)                        \
    X("The fault", fault_commands)                    \
    X(".NET assemblies", loader_commands)             \
    X(".NET manifests", manifest_commands)            \
    X(".NET objects", object_commands)                \
    X(".NET code", method_commands)                   \
    X(".NET interop", interop_commands)               \
    X(".NET types", managed_type_commands)            \
    X(".NET generations", collector_commands)         \
    X(".NET handles and finalizers", handle_commands) \
    X(".NET threads", managed_thread_commands)        \
    X(".NET exceptions", exception_commands)          \
    X(".NET async methods", await_commands)           \
    X(".NET stacks", managed_stack_commands)          \
    X("The shell", session_commands)

#define AS_DECLARATION(title, commands) extern const ShellCommand commands[];
GROUPS(AS_DECLARATION)

#define AS_ROW(title, commands) {title, commands},
static const struct {
    const char *title;
    const ShellCommand *commands;
} groups[] = {GROUPS(AS_ROW)};

#define EACH_COMMAND(command)                                    \
    for (size_t group_ = 0; group_ < COUNT_OF(groups); group_++) \
        for (const ShellCommand *command = groups[group_].commands; command->names; command++)

static int own_name_length(const ShellCommand *command)
{
    return (int)strcspn(command->names, " ");
}

static void add_names(TextList *names, const char *start)
{
    EACH_COMMAND(command)
    for (const char *name = command->names; *name; name += strcspn(name, " "), name += *name == ' ')
        if (text_after_any_case(name, start) && strlen(start) <= strcspn(name, " "))
            *VECTOR_ADD(names) = copy_text_prefix(name, strcspn(name, " "));
}

Error *shell_find_command(const char *name, const ShellCommand **found)
{
    name += *name == '!';
    AUTO_FREE char *word = format_text(" %s ", name), *start = copy_text_prefix(name, min_u64(strlen(name), 3));
    EACH_COMMAND(command)
    {
        AUTO_FREE char *names = format_text(" %s ", command->names);
        if (strcasestr(names, word)) {
            *found = command;
            return NULL;
        }
    }
    CLEANUP(text_list_deinit) TextList similar = {0};
    CLEANUP(text_list_deinit) TextList all = {0};
    Nearest nearest = nearest_to(name, strlen(name));
    add_names(&all, "");
    VECTOR_EACH (known, &all)
        nearest_consider(&nearest, *known);
    if (nearest.name && !text_after_any_case(nearest.name, start))
        *VECTOR_ADD(&similar) = copy_text(nearest.name);
    add_names(&similar, start);
    char hint[256];
    Writer writer = WRITER_OVER(hint);
    for (size_t i = 0; *start && i < similar.count; i++)
        writer_format(&writer, "%s%s", i ? ", " : "similar: ", similar.items[i]);
    return error_create(0, "unknown command '%.100s'; %s", name, *hint ? hint : "'help' lists them");
}

static void write_options(Sheet *sheet, const Option *options)
{
    static const Column columns[] = {{NULL, "", -1}, {"option", "", -22}, {"summary", "", 0}, {0}};
    sheet_table(sheet, "options", columns);
    for (const Option *option = options; option->help; option++) {
        AUTO_FREE char *usage = format_text("-%s %s", option->name ? option->name : (char[]){option->letter, 0},
                                            option->value ? option->value : "");
        SHEET_ROW(sheet, UNKNOWN, TEXT(usage), TEXT(option->help));
    }
    sheet_end(sheet);
}

static void write_one(Sheet *sheet, const ShellCommand *command)
{
    int length = own_name_length(command);
    AUTO_FREE char *usage = format_text("%.*s%s%s", length, command->names, *command->usage ? " " : "", command->usage);
    sheet_field(sheet, "usage", "usage", TEXT(usage));
    sheet_field(sheet, "aliases", "also", TEXT(command->names[length] ? command->names + length + 1 : NULL));
    sheet_field(sheet, "summary", "", TEXT(command->summary));
    if (command->options)
        write_options(sheet, command->options);
    sheet_field(sheet, "example", "example", TEXT(command->example));
}

void shell_write_help(Sheet *sheet, const ShellCommand *command)
{
    static const Column columns[] = {{"name", "", -14}, {"summary", "", 0}, {"example", NULL, 0}, {0}};
    if (command) {
        write_one(sheet, command);
        return;
    }
    sheet_list(sheet, "groups", NULL);
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        sheet_object(sheet, NULL, groups[i].title);
        sheet_field(sheet, "title", NULL, TEXT(groups[i].title));
        sheet_table(sheet, "commands", columns);
        for (command = groups[i].commands; command->names; command++) {
            AUTO_FREE char *name = copy_text_prefix(command->names, (size_t)own_name_length(command));
            SHEET_ROW(sheet, TEXT(name), TEXT(command->summary), TEXT(command->example));
        }
        sheet_end(sheet);
        sheet_end(sheet);
    }
    sheet_end(sheet);
    sheet_line(
        sheet,
        "'help COMMAND' gives its options and an example. Addresses are hex. A line may end in | PROGRAM or > FILE.");
}

void shell_each_command(void (*visit)(void *context, const char *group, const ShellCommand *command), void *context)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const ShellCommand *command = groups[i].commands; command->names; command++)
            visit(context, command == groups[i].commands ? groups[i].title : NULL, command);
}

TextList shell_completions(const char *typed, size_t *known)
{
    typed += strspn(typed, " !");
    const char *last = strrchr(typed, ' ') ? strrchr(typed, ' ') + 1 : typed;
    AUTO_FREE char *name = copy_text_prefix(typed, strcspn(typed, " "));
    TextList choices = {0};
    const ShellCommand *command = NULL;
    *known = strlen(last);
    if (last == typed || strcasecmp(name, "help") == 0 || strcasecmp(name, "~*e") == 0)
        add_names(&choices, last);
    else
        error_destroy(shell_find_command(name, &command));
    for (const Option *option = command ? command->options : NULL; option && option->help; option++)
        if (option->name && *last == '-' && text_after_any_case(option->name, last + 1))
            *VECTOR_ADD(&choices) = format_text("-%s", option->name);
    return choices;
}
