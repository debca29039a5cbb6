/* Debug files from the debuginfod servers that DEBUGINFOD_URLS names. A child process does the asking, so the time
 * limit holds whatever a server or the resolver does, and curl is never loaded into this one. */
#pragma once

#include "symbols/elf/file.h"

/* All zeros is a new one. */
typedef struct {
    uint64_t waited; /* nanoseconds, for all files together; once that is the limit, only the cache is used */
} Servers;

/* `report` gets one line for each file that has to be asked for over the network. */
void servers_set_progress(void (*report)(const char *line));

/* Returns the path of the file in the client's cache, whose contents are still to be checked. Otherwise it returns
 * NULL, and sets `*failure` to the reason unless no server is named. The caller owns both. `name` is for messages. */
char *servers_fetch(Servers *servers, BuildId id, const char *name, char **failure);
