/* The TARGET of a command line: a process ID, a core file, or --name NAME. */
#pragma once

#include "base/cursor.h"
#include "cli/arguments.h"
#include "target/target.h"

/* Complains unless there is just one. `name` is the value of --name, or NULL. */
Error *target_check_usage(const Syntax *syntax, const Arguments *arguments, const char *name);

/* The same, where `program`, which may be NULL, counts as one too. */
Error *target_or_program_check_usage(const Syntax *syntax, const Arguments *arguments, const char *name,
                                     char *const *program);

Error *target_open_named(const Arguments *arguments, const char *name, Target **target);

/* The same, but it may also be a program or library. */
Error *target_open_any(const Arguments *arguments, const char *name, Target **target);

/* Whether the word is a process ID. */
bool parse_pid(const char *word, int *pid);

/* Whether the target is a file that begins as a .NET assembly does. If so it is mapped, for unmap_file. */
bool target_map_assembly(const Arguments *arguments, const char *name, Cursor *file);
