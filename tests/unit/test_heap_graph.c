#include "unit.h"

#include "heap/dominators.h"
#include "heap/extract.h"
#include "heap/paths.h"

enum { NODES = 40, MOST_EDGES = 4, GRAPHS = 500 };

static void visit_without(const Digraph *graph, Node node, Node without, bool reached[NODES])
{
    if (node == without || reached[node])
        return;
    reached[node] = true;
    EACH_EDGE (edge, graph, node)
        visit_without(graph, *edge, without, reached);
}

static void check_dominators(const Digraph *graph)
{
    CLEANUP(digraph_deinit) Digraph reverse = digraph_reverse(graph);
    CLEANUP(dominator_tree_deinit) DominatorTree tree = dominators_find(graph, &reverse, 0);
    for (size_t owner = 1; owner < tree.count; owner++) {
        bool reached[NODES] = {0};
        visit_without(graph, 0, tree.nodes[owner], reached);
        for (size_t place = 0; place < tree.count; place++) {
            size_t above = place;
            while (above > owner)
                above = tree.dominators[above];
            assert_int_equal(above == owner, !reached[tree.nodes[place]]);
        }
    }
}

static size_t steps_to_start(const Search *search, Node node)
{
    size_t steps = 0;
    for (; search_before(search, node) != node; steps++)
        if ((node = search_before(search, node)) == NO_NODE)
            return SIZE_MAX;
    return steps;
}

static void check_search_against(const Digraph *graph, Node start)
{
    CLEANUP(digraph_deinit) Digraph reverse = digraph_reverse(graph);
    CLEANUP(search_deinit) Search expected = search_create(graph, false), found = search_create(graph, false);
    search_from(&expected, &reverse, start);
    if (!search_against(&found, graph, start))
        assert_true(steps_to_start(&expected, expected.order[expected.count - 1]) > 10);
    else
        for (Node node = 0; node < NODES; node++)
            assert_int_equal(steps_to_start(&found, node), steps_to_start(&expected, node));
}

UNIT_TEST(dominators_and_backward_searches_agree_with_slow_ways)
{
    srandom(1);
    for (int round = 0; round < GRAPHS; round++) {
        uint32_t first[NODES + 1] = {0};
        Node to[NODES * MOST_EDGES];
        for (Node node = 0; node < NODES; node++) {
            first[node + 1] = first[node] + 1 + (uint32_t)(random() % (1 + round % MOST_EDGES));
            for (size_t i = first[node]; i < first[node + 1]; i++)
                to[i] = (Node)(random() % 3 ? node + 1 + random() % 3 : random()) % NODES;
        }
        check_dominators(&(Digraph){NODES, first, to});
        check_search_against(&(Digraph){NODES, first, to}, (Node)round % NODES);
    }
}

UNIT_TEST(any_part_of_an_extract_has_the_pointers_of_its_page)
{
    uint64_t page[PAGE_WORDS], expanded[PAGE_WORDS];
    AUTO_FREE PageExtract *extract = allocate(1, MAX_EXTRACT_BYTES);
    const Range bounds = {10, 20};
    for (size_t i = 0; i < PAGE_WORDS; i++)
        page[i] = (uint64_t)random() % 30;
    assert_true(extract_make(extract, page, bounds) > 0);
    for (size_t first = 0; first < PAGE_WORDS; first += 7) {
        for (size_t end = first + 1; end <= PAGE_WORDS; end++) {
            extract_expand(extract, first, end, expanded);
            assert_int_equal(expanded[first], range_holds(bounds, page[first]) ? page[first] : 0);
            assert_int_equal(expanded[end - 1], range_holds(bounds, page[end - 1]) ? page[end - 1] : 0);
        }
    }
}

/* A precise heap that is in no memory. A handle refers to the first object, and each to the next but for the last two.
 */
enum { OBJECTS = 5, KEPT = 4, OBJECT_BYTES = 32, BASE = 0x10000, LIST_TYPE = 0x700, HANDLE = 0x500 };

static GraphBlock object_at(size_t number)
{
    return (GraphBlock){{BASE + number * OBJECT_BYTES, BASE + (number + 1) * OBJECT_BYTES}, number};
}

static bool find(const HeapGraph *graph, Address address, GraphBlock *block)
{
    *block = object_at((address - graph->bounds.start) / OBJECT_BYTES);
    return true;
}

static size_t foresee(const HeapGraph *graph, Address address)
{
    return (address - graph->bounds.start) / OBJECT_BYTES;
}

static void each(const HeapGraph *graph, GraphVisitor *visit, void *context)
{
    for (size_t i = 0; i < graph->count; i++)
        visit(context, &(GraphEntry){object_at(i), .label = LIST_TYPE});
}

static char *name_type(HeapProvider *provider, uint64_t label)
{
    return format_text("%s %lx", provider->name, label);
}

static void each_reference(HeapProvider *provider, const GraphBlock *block, ReferenceVisitor *visit, void *context)
{
    (void)provider;
    if (block->number + 1 < KEPT)
        visit(context, block->range.start + sizeof(Address), block->range.end);
}

static void each_root(HeapProvider *provider, RootVisitor *visit, void *context)
{
    visit(context, &(HeapRoot){"handle", HANDLE, 0, "strong"}, provider->graph->bounds.start);
}

/* It takes the place of the first provider. */
Error *guarded_provider_open(Subject *subject, WordSource words, HeapProvider **provider)
{
    (void)subject, (void)words;
    static const HeapGraph graph = {find, foresee, each, OBJECTS, .bounds = {BASE, BASE + OBJECTS * OBJECT_BYTES}};
    static HeapProvider precise = {.name = "List",
                                   .graph = &graph,
                                   .label_name = name_type,
                                   .each_reference = each_reference,
                                   .each_root = each_root,
                                   .close = heap_provider_deinit};
    *provider = &precise;
    return NULL;
}

static void check_precise_heap(Heap *heap)
{
    CLEANUP(block_groups_deinit) BlockGroups lost;
    BlockGroup total;
    assert_null(heap_groups(heap, BLOCKS_LOST_DIRECTLY, 0, &lost, &total));
    assert_int_equal(total.blocks, OBJECTS - KEPT);
    assert_string_equal(lost.items[0].name, "List 700");
    assert_int_equal(lost.items[0].key, LIST_TYPE);
    CLEANUP(heap_owners_deinit) HeapOwners owners;
    assert_null(heap_owners(heap, 0, &owners));
    assert_string_equal(owners.items[0].name, "handle strong");
    assert_int_equal(owners.items[0].bytes, KEPT * OBJECT_BYTES);
    CLEANUP(heap_chains_destroy) HeapChains *chains;
    assert_null(heap_chains_find(heap, object_at(KEPT - 1).range.start, &chains));
    assert_int_equal(heap_chains_choose(chains, 0), KEPT);
    assert_int_equal(heap_chains_step(chains, 0).slot, HANDLE);
    assert_int_equal(heap_chains_step(chains, 1).slot, BASE + sizeof(Address));
}

UNIT_TEST(a_precise_heap_has_only_the_references_and_roots_that_it_tells)
{
    Subject subject = {.is_still = true};
    Heap *heap;
    assert_null(target_open_core("samples/dump-1.core.zst", &subject.target));
    assert_null(heap_open(&subject, HEAP_NATIVE, &heap));
    check_precise_heap(heap);
    heap_close(&heap);
    target_close(&subject.target);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dominators_and_backward_searches_agree_with_slow_ways),
        cmocka_unit_test(any_part_of_an_extract_has_the_pointers_of_its_page),
        cmocka_unit_test(a_precise_heap_has_only_the_references_and_roots_that_it_tells),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
