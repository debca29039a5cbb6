/* What the native and the managed half of referent.h share. */
#pragma once

#include "code/referent.h"

enum { MAX_LITERAL_BYTES = 64 * KIB };

/* For an address outside all native modules. The runtime must be ready. */
Referent managed_referent(Namer *namer, const Reference *reference);

/* The number or bytes that the instruction reads there. */
Referent constant_referent(const Scene *scene, const Reference *reference);

/* NULL unless there is text that ends with a NUL. The caller frees it. */
char *c_string_at(const Scene *scene, Address address);

/* Takes over `name`, which may be NULL. */
char *name_with_offset(char *name, uint64_t offset);
