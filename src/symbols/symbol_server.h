/* Fetches files by the protocol of .NET's symbol servers, with curl, if the user has named one. What it gives is not
 * yet proved to be the file that was asked for. */
#pragma once

#include "base/compiler.h"

/* It holds from now on. NULL is none. */
void symbol_server_set(const char *url);

/* Gets NAME/KEY/NAME into the cache, unless it is there, and returns its path. Otherwise `*failure` says why, or is
 * NULL if there is no server. The caller frees both. */
char *symbol_server_fetch(const char *name, const char *key, char **failure);
