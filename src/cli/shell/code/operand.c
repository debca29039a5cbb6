#include "cli/shell/code/operand.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

/* "parse+0x1f" or "libc.so.6+0x27c40", as the listings write places. 0 for anything else. */
static Address offset_place(Subject *subject, const char *word)
{
    const char *plus = strrchr(word, '+'), *digits = plus ? text_after(plus, "+0x") : NULL;
    uint64_t offset;
    const char *end = digits ? text_number(digits, 16, &offset) : NULL;
    if (!end || *end)
        return 0;
    AUTO_FREE char *name = copy_text_prefix(word, (size_t)(plus - word));
    CLEANUP(function_deinit) Function function;
    error_destroy(function_named(subject, name, &function));
    if (function.entry)
        return function.entry + offset;
    VECTOR_EACH (module, &subject->scene.modules.records)
        if (text_equal(path_basename(module->path), name))
            return module->bias + offset;
    return 0;
}

Error *shell_function_or_address(Shell *shell, const char *word, Function *function, Address *address)
{
    *function = (Function){0};
    bool may_be_name = !strchr("0123456789$", *word);
    if ((*address = may_be_name ? offset_place(&shell->subject, word) : 0))
        return function_at(&shell->subject, *address, function);
    Error *unnamed = may_be_name ? function_named(&shell->subject, word, function) : NULL;
    if (may_be_name && (!unnamed || unnamed->code != ENOENT))
        return unnamed;
    Error *error = shell_address(shell, word, address);
    *address = error ? 0 : *address;
    if (error && unnamed) {
        error_destroy(error);
        return unnamed;
    }
    error_destroy(unnamed);
    return error ? error : function_at(&shell->subject, *address, function);
}

Error *shell_function(Shell *shell, const char *word, Function *function)
{
    return shell_function_or_address(shell, word, function, &(Address){0});
}

void shell_write_function(Shell *shell, const Function *function)
{
    const RecordModule *module = scene_module_at(&shell->subject.scene, function->entry);
    Sheet *sheet = &shell->sheet;
    const char *kind = module ? path_basename(module->path) : function->tier ? function->tier : "managed";
    sheet_line(sheet, "%s at 0x%lx: %lu bytes, %s%s", function->name, function->entry, function_size(function), kind,
               function->resolver      ? "; an IFUNC has chosen it"
               : function->is_resolver ? "; only the resolver of an IFUNC, whose choice is not known"
               : function->descriptor && !function->is_current ? "; not the current version"
                                                               : "");
    sheet_field(sheet, "function", NULL, TEXT(function->is_nameless ? NULL : function->name));
    sheet_field(sheet, "entry", NULL, ADDRESS(function->entry));
    sheet_field(sheet, "size", NULL, NUMBER(function_size(function)));
    sheet_field(sheet, "module", NULL, TEXT(module ? module->path : NULL));
    sheet_field(sheet, "tier", NULL, TEXT(function->tier));
    sheet_field(sheet, "resolver", NULL,
                function->is_resolver ? ADDRESS(function->entry)
                : function->resolver  ? ADDRESS(function->resolver)
                                      : UNKNOWN);
}

Error *shell_check_file(const Shell *shell, const ShellCommand *command)
{
    static const char allowed[] = " disassemble relocs literals cfg compare codeheap print dt whatis dq dd db search "
                                  "strings modules maps help quit ";
    int length = (int)strcspn(command->names, " ");
    AUTO_FREE char *word = format_text(" %.*s ", length, command->names);
    return !shell->subject.target || !target_is_file(shell->subject.target) || strstr(allowed, word)
               ? NULL
               : error_create(0,
                              "%.*s needs a process or a core, and the target is only the file of a program or library",
                              length, command->names);
}
