/* Until there is a heap, the shell says so. */
#include "heap/heap.h"

__attribute__((weak)) Error *heap_open(Subject *subject, HeapChoice choice, Heap **heap)
{
    (void)subject, (void)choice, *heap = NULL;
    return error_create(0, "no heap can be read");
}

__attribute__((weak)) void heap_close(Heap **heap)
{
    (void)heap;
}

__attribute__((weak)) uint64_t heap_moment(const Heap *heap)
{
    return heap != NULL;
}

__attribute__((weak)) bool heap_explain(Heap *heap, Address address, BlockReport *report)
{
    return heap && address && report;
}
