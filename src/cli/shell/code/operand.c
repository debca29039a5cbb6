#include "cli/shell/code/operand.h"

#include <errno.h>
#include <string.h>

Error *shell_function_or_address(Shell *shell, const char *word, Function *function, Address *address)
{
    *function = (Function){0};
    *address = 0;
    bool may_be_name = !strchr("0123456789$", *word);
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
