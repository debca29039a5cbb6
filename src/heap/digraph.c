#include "heap/digraph.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/progress.h"
#include "base/system.h"

void *allocate_table(size_t count, size_t size)
{
    void *table = allocate(count, size);
    prefer_huge_pages(table, count * size);
    return table;
}

Digraph digraph_reverse(const Digraph *graph)
{
    size_t edges = graph->first[graph->count];
    Digraph reverse = {graph->count, allocate_table(graph->count + 1, sizeof(uint32_t)),
                       allocate_table(edges, sizeof(Node))};
    for (size_t i = 0; i < edges; i++) {
        __builtin_prefetch(&reverse.first[graph->to[min_u64(i + 4UL * LOOKAHEAD, edges - 1)]], 1);
        reverse.first[graph->to[i]]++;
    }
    for (size_t node = 0; node < graph->count; node++)
        reverse.first[node + 1] += reverse.first[node];
    for (size_t i = edges, node = graph->count; i-- > 0 && KEEP_GOING("finding referrers", edges - i, edges);) {
        while (graph->first[node] > i)
            node--;
        __builtin_prefetch(&reverse.first[graph->to[i > 4UL * LOOKAHEAD ? i - 4UL * LOOKAHEAD : 0]], 1);
        __builtin_prefetch(&reverse.to[reverse.first[graph->to[i > LOOKAHEAD ? i - LOOKAHEAD : 0]]], 1);
        reverse.to[--reverse.first[graph->to[i]]] = (Node)node;
    }
    return reverse;
}

void digraph_deinit(Digraph *graph)
{
    free(graph->first);
    free(graph->to);
    *graph = (Digraph){0};
}

Search search_create(const Digraph *graph, bool is_wide)
{
    return (Search){allocate(graph->count, sizeof(Node)), 0,
                    (is_wide ? allocate_table : allocate)(graph->count, sizeof(Node))};
}

void search_deinit(Search *search)
{
    free(search->order);
    free(search->marks);
}

void search_from(Search *search, const Digraph *graph, Node start)
{
    size_t next = search->count;
    search->order[search->count++] = start;
    search->marks[start] = start + 1;
    for (; next < search->count && KEEP_GOING("following references", next, graph->count); next++) {
        if (next + LOOKAHEAD < search->count) {
            __builtin_prefetch(&graph->first[search->order[next + LOOKAHEAD]]);
            __builtin_prefetch(&graph->to[graph->first[search->order[next + LOOKAHEAD / 2]]]);
        }
        Node node = search->order[next];
        EACH_EDGE (edge, graph, node) {
            if (!search->marks[*edge]) {
                search->marks[*edge] = node + 1;
                search->order[search->count++] = *edge;
            }
        }
    }
}

/* A pass takes about a twentieth of the time of reversing the graph. */
enum { MAX_PASSES = 16 };

static void reach_referrers(Search *search, const Digraph *graph, const uint64_t *frontier)
{
    const Node *to = graph->to;
    Node node = 0;
    for (size_t i = 0, edges = graph->first[graph->count]; i < edges; i++) {
        if (likely(!(frontier[to[i] / 64] >> to[i] % 64 & 1)))
            continue;
        for (size_t leap = KIB; leap > 0; leap /= 32)
            while (node + leap < graph->count && graph->first[node + leap] <= i)
                node += (Node)leap;
        if (!search->marks[node]) {
            search->marks[node] = to[i] + 1;
            search->order[search->count++] = node;
        }
    }
}

bool search_against(Search *search, const Digraph *graph, Node start)
{
    AUTO_FREE uint64_t *frontier = allocate(graph->count / 64 + 1, sizeof *frontier);
    search->order[search->count++] = start;
    search->marks[start] = start + 1;
    for (size_t pass = 0, next = 0; pass < MAX_PASSES && progress_step("finding referrers", 0, 0); pass++) {
        size_t first = next;
        for (; next < search->count; next++)
            frontier[search->order[next] / 64] |= 1UL << search->order[next] % 64;
        reach_referrers(search, graph, frontier);
        if (next == search->count)
            return true;
        for (size_t i = first; i < next; i++)
            frontier[search->order[i] / 64] = 0;
    }
    return false;
}
