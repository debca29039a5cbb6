#include "cli/targets.h"

#include "base/text.h"
#include "symbols/ecma/catalog.h"
#include "target/processes.h"

bool parse_pid(const char *word, int *pid)
{
    uint64_t number;
    const char *end = text_number(word, 10, &number);
    *pid = end && !*end && number <= INT32_MAX ? (int)number : 0;
    return *pid != 0;
}

Error *target_check_usage(const Syntax *syntax, const Arguments *arguments, const char *name)
{
    return arguments->operand_count + (name != NULL) == 1 ? NULL : usage_error(syntax, "give one target");
}

Error *target_or_program_check_usage(const Syntax *syntax, const Arguments *arguments, const char *name,
                                     char *const *program)
{
    if (!program)
        return target_check_usage(syntax, arguments, name);
    return *program && !name && arguments->operand_count == 0 ? NULL : usage_error(syntax, "give one target");
}

Error *target_open_named(const Arguments *arguments, const char *name, Target **target)
{
    int pid = 0;
    *target = NULL;
    if (!name && !parse_pid(arguments->operands[0], &pid))
        return target_open_core(arguments->operands[0], target);
    Error *error = name ? processes_find(name, &pid) : NULL;
    return error ? error : target_open_process(pid, target);
}

Error *target_open_any(const Arguments *arguments, const char *name, Target **target)
{
    return name || parse_pid(arguments->operands[0], &(int){0})
               ? target_open_named(arguments, name, target)
               : target_open_core_or_file(arguments->operands[0], target);
}

bool target_map_assembly(const Arguments *arguments, const char *name, Cursor *file)
{
    if (name || parse_pid(arguments->operands[0], &(int){0}))
        return false;
    error_destroy(map_file(arguments->operands[0], file));
    if (cursor_left(file) < 2 || file->at[0] != 'M' || file->at[1] != 'Z')
        unmap_file(file);
    return file->at != NULL;
}
