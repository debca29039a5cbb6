/* How the commands about code read a FUNCTION or ADDRESS. */
#pragma once

#include "cli/shell/shell.h"
#include "code/function.h"

/* The function with this name, or else the one that holds this address. */
Error *shell_function(Shell *shell, const char *word, Function *function);

/* The same; `address` gets the address if the word is one, even if no function is there, and otherwise 0. */
Error *shell_function_or_address(Shell *shell, const char *word, Function *function, Address *address);

/* The line that heads an answer about a function, and its members in the JSON. */
void shell_write_function(Shell *shell, const Function *function);

/* Refuses what cannot be done with the file of a program or library. */
Error *shell_check_file(const Shell *shell, const ShellCommand *command);
