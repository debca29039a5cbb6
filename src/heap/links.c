#include "heap/links.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "base/system.h"
#include "base/text.h"

/* Looking a value up misses the cache. So that the misses overlap, values wait until there are this many. */
enum { BATCH = 128 };

typedef struct {
    const HeapGraph *graph;
    WordSource pointers;
    ReferenceVisitor *visit;
    void *context;
} Scan;

ALWAYS_INLINE void scan_words(void *context, Range range)
{
    const Scan *scan = context;
    const Range bounds = scan->graph->bounds;
    if (range.start >= range.end || range.end - range.start < sizeof(uint64_t))
        return;
    range = (Range){align_up(range.start, sizeof(uint64_t)), align_down(range.end, sizeof(uint64_t))};
    for (size_t size; range.start < range.end; range.start += size) {
        const uint64_t *words = scan->pointers.read(scan->pointers.context, range, &size);
        for (size_t i = 0, count = words ? size / sizeof *words : 0; i < count; i++)
            if (words[i] - bounds.start < bounds.end - bounds.start)
                scan->visit(scan->context, range.start + i * sizeof *words, words[i]);
        if (unlikely(size < range.end - range.start) && progress_is_cancelled())
            return;
    }
}

static void each_in_memory(const Links *links, Range range, ReferenceVisitor *visit, void *context)
{
    Scan scan = {links->roster->provider->graph, links->pointers, visit, context};
    graph_each_own_part(scan.graph, range, scan_words, &scan);
}

void links_each_reference(const Links *links, Node node, ReferenceVisitor *visit, void *context)
{
    HeapProvider *provider = links->roster->provider;
    if (node >= links->block_count) {
        size_t root = node - links->block_count;
        size_t end =
            root + 1 < links->roots.count ? links->roots.items[root + 1].first_slot : links->root_references.count;
        for (size_t i = links->roots.items[root].first_slot; i < end; i++)
            visit(context, links->root_references.items[i].slot, links->root_references.items[i].value);
    } else if (provider->each_reference) {
        provider->each_reference(provider, &(GraphBlock){roster_range(links->roster, node), node}, visit, context);
    } else {
        each_in_memory(links, roster_range(links->roster, node), visit, context);
    }
}

size_t links_targets(const Roster *roster, uint64_t value, Node targets[2])
{
    const HeapGraph *graph = roster->provider->graph;
    GraphBlock block;
    if (!range_holds(graph->bounds, value) || !graph->find(graph, value, &block))
        return 0;
    targets[0] = (Node)block.number;
    if (!graph->nested_count || !graph->find_outer(graph, value, &block) || block.number == targets[0])
        return 1;
    targets[1] = (Node)block.number;
    return 2;
}

typedef struct {
    Links *links;
    const Scene *scene;
    const RootArea *area;
    Range span; /* of the latest root */
} RootSearch;

static void add_root(Links *links, HeapRoot root)
{
    *VECTOR_ADD(&links->roots) = (LinkedRoot){root, links->root_references.count};
}

static bool keeps_alive(const Links *links, uint64_t value)
{
    Node targets[2];
    return links_targets(links->roster, value, targets) > 0;
}

static void add_slot(void *context, Address slot, Address value)
{
    RootSearch *search = context;
    if (!keeps_alive(search->links, value))
        return;
    if (!range_holds(search->span, slot))
        add_root(search->links, root_at(search->scene, search->area, slot, &search->span));
    *VECTOR_ADD(&search->links->root_references) = (Reference){slot, value};
}

static bool is_same_root(const HeapRoot *a, const HeapRoot *b)
{
    return text_equal(a->kind, b->kind) && a->tid == b->tid &&
           text_equal(a->name ? a->name : "", b->name ? b->name : "");
}

/* Those that come in a row under one name are one root. */
static void add_named(void *context, const HeapRoot *root, Address value)
{
    Links *links = context;
    if (!keeps_alive(links, value))
        return;
    if (links->roots.count == 0 || !is_same_root(&links->roots.items[links->roots.count - 1].root, root))
        add_root(links, (HeapRoot){root->kind, 0, root->tid, copy_text(root->name)});
    *VECTOR_ADD(&links->root_references) = (Reference){root->slot, value};
}

static void find_roots(Links *links, const Scene *scene, const RootPlaces *places)
{
    HeapProvider *provider = links->roster->provider;
    if (provider->each_root)
        provider->each_root(provider, add_named, links);
    VECTOR_EACH (area, &places->areas)
        if (progress_step("finding the roots", (size_t)(area - places->areas.items), places->areas.count))
            each_in_memory(links, area->range, add_slot, &(RootSearch){links, scene, .area = area});
    VECTOR_EACH (word, &places->words)
        add_named(links, &(HeapRoot){root_kind_name(word->kind), 0, word->tid, (char *)word->name}, word->value);
    if (links->roster->pinned.count)
        add_root(links, (HeapRoot){"unjudged", 0, 0, copy_text("from before a fork, or being resized")});
}

typedef struct {
    Links *links;
    Node current;
    size_t waiting;
    struct {
        uint64_t value;
        Node from;
    } batch[BATCH];
    VECTOR(Node) to;
} Linking;

/* At first each node's count of edges is kept in the place of the next one's first. */
ALWAYS_INLINE void add_edge(Linking *linking, Node from, Node to)
{
    if (from == to)
        return;
    if (linking->to.count < linking->to.capacity)
        linking->to.items[linking->to.count++] = to;
    else
        *VECTOR_ADD(&linking->to) = to;
    linking->links->forward.first[from + 1]++;
}

static void look_up_batch(Linking *linking)
{
    const HeapGraph *graph = linking->links->roster->provider->graph;
    for (size_t i = 0; i < linking->waiting; i++)
        graph->foresee(graph, linking->batch[i].value);
    for (size_t i = 0; i < linking->waiting; i++) {
        Node targets[2];
        size_t count = links_targets(linking->links->roster, linking->batch[i].value, targets);
        for (size_t j = 0; j < count; j++)
            add_edge(linking, linking->batch[i].from, targets[j]);
    }
    linking->waiting = 0;
}

static void add_value(void *context, Address slot, Address value)
{
    (void)slot;
    Linking *linking = context;
    const HeapGraph *graph = linking->links->roster->provider->graph;
    if (!range_holds(graph->bounds, value))
        return;
    linking->batch[linking->waiting].value = value;
    linking->batch[linking->waiting++].from = linking->current;
    if (linking->waiting == BATCH)
        look_up_batch(linking);
}

/* The blocks of a provider that gives its edges itself are shared out among threads. */
enum { MAX_SHARES = 8, MIN_SHARE = 4096 };

typedef struct {
    _Alignas(64) Linking linking;
    Range numbers;
    WordCache *cache;
    pthread_t thread;
    bool is_apart;
} Share;

static void add_edges(void *linking, const BlockEdge *edges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_edge(linking, edges[i].from, edges[i].to);
}

static void link_share(Linking *linking, const Share *share)
{
    const HeapProvider *provider = linking->links->roster->provider;
    provider->each_edge(provider, share->numbers, word_cache_source(share->cache), add_edges, linking);
}

static void *link_share_apart(void *context)
{
    Share *share = context;
    progress_keep_quiet();
    link_share(&share->linking, share);
    return NULL;
}

static void take_over_edges(Linking *linking, const Linking *other)
{
    size_t count = linking->to.count + other->to.count;
    if (count > linking->to.capacity)
        linking->to.items = reallocate_array(linking->to.items, linking->to.capacity = count, sizeof(Node));
    memcpy(linking->to.items + linking->to.count, other->to.items, other->to.count * sizeof(Node));
    linking->to.count = count;
}

static void link_in_shares(Linking *linking, const WordCache *cache)
{
    size_t blocks = linking->links->block_count;
    size_t count = min_u64(min_u64(MAX_SHARES, system_processors()), blocks / MIN_SHARE + 1);
    Share shares[MAX_SHARES];
    for (size_t i = 0; i < count; i++) {
        size_t room = i > 0 ? linking->to.capacity / count : 0;
        shares[i] = (Share){{linking->links, .to = {allocate_table(room, sizeof(Node)), 0, room}},
                            {blocks * i / count, blocks * (i + 1) / count},
                            .cache = word_cache_create_like(cache)};
        shares[i].is_apart = i > 0 && pthread_create(&shares[i].thread, NULL, link_share_apart, &shares[i]) == 0;
    }
    for (Share *share = shares; share < shares + count; share++) {
        if (share->is_apart)
            pthread_join(share->thread, NULL);
        else
            link_share(linking, share);
        take_over_edges(linking, &share->linking);
        free(share->linking.to.items);
        word_cache_destroy(&share->cache);
    }
}

static void link_nodes(Linking *linking, const WordCache *cache)
{
    const Links *links = linking->links;
    Node origin = links_origin(links);
    HeapProvider *provider = links->roster->provider;
    if (provider->each_edge)
        link_in_shares(linking, cache);
    for (Node node = provider->each_edge ? (Node)links->block_count : 0;
         node < origin && linking->to.count < NO_NODE && KEEP_GOING("finding references", node, origin); node++)
        if (node >= links->block_count || links->roster->rows[node].group)
            links_each_reference(links, linking->current = node, add_value, linking);
    look_up_batch(linking);
    VECTOR_EACH (block, &links->roster->pinned)
        add_edge(linking, origin - 1, *block);
    for (Node root = (Node)links->block_count; root < origin; root++)
        add_edge(linking, origin, root);
}

Error *links_find(Links *links, const Roster *roster, const Scene *scene, const RootPlaces *places, WordCache *cache)
{
    *links = (Links){roster, word_cache_pointers(cache), .block_count = roster->provider->graph->count};
    find_roots(links, scene, places);
    Digraph *graph = &links->forward;
    graph->count = links->block_count + links->roots.count + 1;
    graph->first = allocate_table(graph->count + 1, sizeof *graph->first);
    Linking linking = {links, .to = {allocate_table(2 * graph->count, sizeof(Node)), 0, 2 * graph->count}};
    if (graph->count < NO_NODE)
        link_nodes(&linking, cache);
    graph->to = linking.to.items;
    for (size_t node = 0; node < graph->count; node++)
        graph->first[node + 1] += graph->first[node];
    return graph->count < NO_NODE && linking.to.count < NO_NODE
               ? progress_error()
               : error_create(0, "the heap has more than 4 billion references, which is too many to follow");
}

void links_deinit(Links *links)
{
    VECTOR_EACH (root, &links->roots)
        free(root->root.name);
    free(links->roots.items);
    free(links->root_references.items);
    digraph_deinit(&links->forward);
    *links = (Links){0};
}
