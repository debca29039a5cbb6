/* SHA-1 (FIPS 180-4), for the names that are made with it. It protects nothing. */
#pragma once

#include "base/compiler.h"

enum { SHA1_BYTES = 20 };

void sha1(const uint8_t *bytes, size_t size, uint8_t digest[SHA1_BYTES]);
