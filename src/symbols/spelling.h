/* Compilers, demanglers and people spell one C++ name in different ways: "Box<long unsigned int, const char *, 4>" is
 * "Box<unsigned long, char const*, 4ul>". */
#pragma once

#include "base/compiler.h"

/* Is equal for such spellings, and for shortened ones; anonymous namespaces do not count. `scope` is the hash of the
 * scope that holds the name, or 0: hashing "b" within "a" is hashing "a::b". */
uint64_t spelling_hash(uint64_t scope, const char *name);

/* How many letters, digits and underscores start the text. */
size_t spelling_word_length(const char *text);

/* The name without its scopes. */
const char *spelling_last_part(const char *name);

#define STRING_CLASS "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"

/* A copy for people to read: with "std::string", and without standard allocators and deleters. */
char *spelling_shortened(const char *name);
