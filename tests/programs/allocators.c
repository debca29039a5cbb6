/* The own entry points of jemalloc and tcmalloc, mixed with malloc and free. An argument adds an overflow. */
#include <stdint.h>

#include "case.h"

#ifdef TCMALLOC
void *tc_malloc(size_t), *tc_realloc(void *, size_t), *tc_new(size_t);
void tc_free(void *), tc_delete(void *);
size_t tc_malloc_size(void *), MallocExtension_GetAllocatedSize(void *);

CASE(entry_points)
{
    char *block = tc_realloc(malloc(10), 100);
    CHECK(tc_malloc_size(block) >= 100 && MallocExtension_GetAllocatedSize(block) >= 100);
    memset(block, 1, tc_malloc_size(block) + (arguments[0] != NULL));
    free(block);
    tc_free(strdup("text"));
    free(tc_malloc(5));
    tc_delete(tc_new(5));
}
#else
#include <jemalloc/jemalloc.h>

CASE(entry_points)
{
    char *block = rallocx(mallocx(10, MALLOCX_ZERO), 100, MALLOCX_ALIGN(64) | MALLOCX_ZERO);
    CHECK((uintptr_t)block % 64 == 0 && block[9] == 0 && block[99] == 0 && sallocx(block, 0) >= 100);
    CHECK(xallocx(block, 1 << 20, 0, 0) < 1 << 20 && nallocx(100, 0) >= 100);
    memset(block, 1, sallocx(block, 0) + (arguments[0] != NULL));
    free(block);
    dallocx(strdup("text"), 0);
    sdallocx(malloc(7), 7, 0);
    const char *version;
    size_t size = sizeof version;
    CHECK(mallctl("version", &version, &size, NULL, 0) == 0);
}
#endif
