/* Core files, as far as the questions about their heaps. */
#include "core_input.h"

#include <stdlib.h>

#include "base/system.h"
#include "heap/paths.h"

enum { ASKED_BLOCKS = 4 };

static bool take_link(void *context, const HeapLink *link)
{
    (void)context, (void)link;
    return true;
}

static void ask_about(Heap *heap, Address address)
{
    CLEANUP(block_report_deinit) BlockReport report;
    heap_explain(heap, address, &report);
    uint64_t total;
    error_destroy(heap_each_referrer(heap, address, take_link, NULL, &total));
    error_destroy(heap_each_referent(heap, address, take_link, NULL, &total));
    CLEANUP(heap_owners_deinit) HeapOwners owners;
    HeapOwner whole;
    error_destroy(heap_owners_within(heap, address, 1, &owners, &whole));
    free(whole.name);
    CLEANUP(heap_chains_destroy) HeapChains *chains;
    error_destroy(heap_chains_find(heap, address, &chains));
    for (size_t i = 0; chains && i < heap_chains_count(chains); i++)
        for (size_t step = heap_chains_choose(chains, i) + 1; step-- > 0;)
            heap_chains_step(chains, step);
}

static Error *ask(Subject *subject)
{
    CLEANUP(heap_close) Heap *heap;
    CLEANUP(block_groups_deinit) BlockGroups lost = {0}, all = {0};
    CLEANUP(heap_owners_deinit) HeapOwners owners = {0};
    BlockGroup total;
    Error *error = heap_open(subject, HEAP_NATIVE, &heap);
    if (error || (error = heap_verify(heap)) || (error = heap_groups(heap, BLOCKS_LOST, 1, &lost, &total)) ||
        (error = heap_groups(heap, BLOCKS_ALL, ASKED_BLOCKS, &all, &total)))
        return error;
    VECTOR_EACH (group, &all)
        ask_about(heap, group->example);
    return heap_owners(heap, 0, &owners);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_core(data, size, NULL, ask);
    return 0;
}
