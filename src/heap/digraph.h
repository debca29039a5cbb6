/* A directed graph of numbered nodes, in four bytes a node and four an edge. Nothing here recurses. Long work ends
 * early once it is cancelled, and its results then mean nothing. */
#pragma once

#include "base/compiler.h"

typedef uint32_t Node;

#define NO_NODE UINT32_MAX

/* How far ahead a loop starts loading what it will need. */
enum { LOOKAHEAD = 16 };

/* The edges of node N are `to[first[N]]` up to `to[first[N + 1]]`. */
typedef struct {
    size_t count;
    uint32_t *first;
    Node *to;
} Digraph;

#define EACH_EDGE(edge, graph, node) \
    for (const Node *edge = (graph)->to + (graph)->first[node]; edge < (graph)->to + (graph)->first[(node) + 1]; edge++)

/* Zeros, for a large array that will be used at random. The caller frees it. */
void *allocate_table(size_t count, size_t size);

/* Each node's edges come in order of the nodes that they lead to. */
Digraph digraph_reverse(const Digraph *graph);

void digraph_deinit(Digraph *graph);

/* A search by breadth, which leaves a shortest path to each node that it reaches. */
typedef struct {
    Node *order; /* in which they were reached */
    size_t count;
    Node *marks; /* by node: 0, or 1 more than the node before it. Untouched pages take no memory */
} Search;

/* The node before this one on its path, itself for a start, or NO_NODE if it has not been reached. */
static inline Node search_before(const Search *search, Node node)
{
    return search->marks[node] - 1;
}

/* `is_wide`: it will probably reach most nodes. */
Search search_create(const Digraph *graph, bool is_wide);
void search_deinit(Search *search);

/* Goes on from a node that has not been reached, to all others that have not. */
void search_from(Search *search, const Digraph *graph, Node start);

/* Searches from a node against the edges, without the reverse graph: each step outwards is one pass over all edges. It
 * gives up after a few, and returns false. */
bool search_against(Search *search, const Digraph *graph, Node start);

/* Reports every so many steps. False once the work is to be given up. */
#define KEEP_GOING(what, done, total) (likely((done) % (1 << 16) != 0) || progress_step((what), (done), (total)))
