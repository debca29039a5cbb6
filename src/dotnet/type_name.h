/* Rewrites the runtime's names as C# has them: "List`1[[Shop.Order, Shop]][]" becomes "List<Shop.Order>[]". A nested
 * type keeps its "+", as in SOS. */
#pragma once

/* The caller frees it. A name that cannot be parsed is copied. */
char *readable_type_name(const char *name);
