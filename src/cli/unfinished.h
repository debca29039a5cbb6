/* Removes the files that are still being written, if Ctrl-C or the like ends us. */
#pragma once

/* The path must last until it is forgotten. */
void unfinished_add(const char *path);
void unfinished_forget(const char *path);

/* For another sudden end. Async-signal-safe. */
void unfinished_remove(void);
